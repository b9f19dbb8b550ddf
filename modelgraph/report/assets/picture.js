// The pixels behind a pane, shown through a window of grey values.

// The two sliders move a source's usual window.
function windowOf({ window: [low, high] }) {
  return {
    level: (low + high) / 2 + $("level").valueAsNumber * (high - low),
    width: (high - low) * 2 ** $("window").valueAsNumber,
  };
}

class Picture {
  // `fetch` promises the {values, width, height} of a slice.
  constructor(fit, fetch) {
    Object.assign(this, { fit, fetch, canvas: html("canvas", { width: 1, height: 1 }) });
  }

  // While one slice is on its way, only the last that was asked for waits its turn.
  async show(slice, onLoad) {
    this.wanted = slice;
    if (this.loading) return;
    this.loading = true;
    await busy(async () => {
      while (this.slice !== this.wanted) {
        this.slice = this.wanted;
        this.plane = await this.fetch(this.slice);
        this.paint();
        onLoad();
      }
    });
    this.loading = false;
  }

  paint() {
    if (!this.plane) return;
    const { values, width, height } = this.plane;
    const { level, width: span } = windowOf(this.fit);
    const [low, gain] = [level - span / 2, 255 / span];
    const image = new ImageData(width, height);
    const colours = new Uint32Array(image.data.buffer);
    for (let i = 0; i < values.length; i++) {
      const grey = (values[i] - low) * gain + 0.5;
      colours[i] = 0xff000000 | (grey > 0 ? (grey < 255 ? grey | 0 : 255) * 0x010101 : 0);
    }
    Object.assign(this.canvas, { width, height });
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }

  lay([x, y], [width, height]) {
    const scales = [width / this.canvas.width, height / this.canvas.height];
    this.canvas.style.transform = `translate(${x}px, ${y}px) scale(${scales})`;
  }

  // At shares of its width and height.
  valueAt(shares) {
    if (!this.plane || shares.some((share) => share < 0 || share >= 1)) return NaN;
    const { values, width, height } = this.plane;
    return values[Math.floor(shares[1] * height) * width + Math.floor(shares[0] * width)];
  }
}
