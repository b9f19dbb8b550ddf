// The pages of `label` and `review`: a server fits the open case and stores it. See labelling/server.py.

const POLL = 700; // milliseconds between questions about the training
const [QUICK_FIT, REST] = [40, 150]; // milliseconds
const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, int16: Int16Array, float32: Float32Array };
const token = new URLSearchParams(location.search).get("token");

class Conflict extends Refusal {}

async function request(path, body) {
  const content = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { ...content, headers: { "X-Token": token } }).catch(() => {
    throw new Refusal("The server does not answer. What the page has called saved is on disk. Run the command again.");
  });
  if (!response.ok) throw new (response.status === 409 ? Conflict : Refusal)(await response.text());
  return response;
}

const ask = async (path, body) => (await request(path, body)).json();

// The server leaves out what is blank, so the old values must go.
function updateRow(one, row) {
  Object.assign(one, { message: null, doubt: null, measures: null, checked: null }, row);
}

// The landmark that a click would place: the chosen one if it has no point, else the first that is still to do.
function nextToPlace() {
  if (scene.chosen && !chosenPoint()) return scene.chosen;
  const known = new Map(scene.fits.map((fit) => [fit.source, [pointsOf(fit), pinsOf(fit)]]));
  return landmarks().find(({ source, index }) => {
    const [points, pinned] = known.get(source);
    return !isFinitePoint(points[index]) && !pinned.has(index);
  });
}

const backend = {
  exact: true,
  revision: null, // of what was on disk when the case was opened
  fitted: "", // the pins that the open fit was given
  fitting: null,
  took: Infinity, // how long the last fit did
  suggested: [],
  skipped: new Set(),

  placing: () => mode === "label" && Boolean(nextToPlace()),
  remove: ({ source, index }) => setPin(source, index, undefined),

  place(fit, point) {
    const { source, index } = nextToPlace();
    scene.chosen = null;
    if (source === fit.source) setPin(source, index, point);
  },

  async plane(one, fit, pane, slice) {
    const response = await request(`/cases/${one.id}/planes/${fit.source}/${pane}/${slice}`);
    const [type, width, height] = response.headers.get("X-Plane").split(" ");
    return { values: new ARRAYS[type](await response.arrayBuffer()), width: +width, height: +height };
  },

  open(one) {
    scene.frozen = true;
    return busy(async () => {
      const view = await ask(`/cases/${one.id}`);
      updateRow(one, { pins: [], ...view.row });
      if (one !== list.current) return;
      Object.assign(this, { revision: view.revision, fitted: JSON.stringify(edits.base(one).pins) });
      scene.frozen = false;
      showCase(one, view);
      list.draw();
      await this.changed();
    });
  },

  // A slow fit that began during a drag would hold up the one at its end, so then it waits for the pointer to rest.
  changed() {
    clearTimeout(this.resting);
    if (held && this.took > QUICK_FIT) this.resting = setTimeout(() => this.refit(), REST);
    else return this.refit();
  },

  // One fit at a time, and always of the newest pins.
  refit() {
    const pins = () => JSON.stringify(edits.of(scene.one).pins);
    const refit = async () => {
      while (scene.fits.length && pins() !== this.fitted) {
        const [{ one, fits }, sent, started] = [scene, pins(), performance.now()];
        const view = await ask(`/cases/${one.id}/fit`, { pins: JSON.parse(sent) });
        if (fits !== scene.fits) continue;
        Object.assign(this, { fitted: sent, took: performance.now() - started });
        updateRow(one, { ...view.row, pins: one.pins });
        showRefit(view);
        if (held && this.took > QUICK_FIT) return void this.changed();
      }
    };
    return (this.fitting ??= busy(refit).finally(() => (this.fitting = null)));
  },

  show() {
    const next = this.placing() && nextToPlace();
    $("prompt").textContent = next ? `Click to place ${landmarkName(next.source, next.index)}, or press X if it is absent.` : "";
    $("accept").disabled = !scene.fits.length || Boolean(next && !scene.chosen);
  },

  // The landmarks go as they are shown, since a newer model might place them otherwise.
  decide(verdict) {
    const { one } = scene;
    if (scene.frozen || scene.viewers.some(({ picture }) => picture && !picture.plane)) return;
    scene.frozen = true;
    return busy(async () => {
      try {
        await this.refit();
        if (one !== scene.one) return;
        const points = about.sources.map((_, source) => (fitOf(source) ? pointsOf(fitOf(source)) : null));
        const decision = { verdict, pins: edits.of(one).pins, points, revision: this.revision };
        const row = await ask(`/cases/${one.id}/decision`, decision);
        updateRow(one, { pins: [], ...row });
        this.fitted = JSON.stringify(edits.base(one).pins);
        edits.forget(one);
        tell(`${list.names.get(one.name)} is ${verdict} and saved.`);
        await this.advance();
      } catch (error) {
        if (!(error instanceof Conflict)) throw error;
        await this.open(one);
        edits.change(one, edits.base(one));
        tell(`${error.message} This is what is stored now. Undo brings back your changes.`, "review");
      } finally {
        scene.frozen = scene.one !== list.current;
      }
    });
  },

  // To the case that the server suggests, or else to the next that is still to do. An unreadable one is passed over.
  async advance() {
    const place = list.shown.indexOf(list.current) + 1;
    const order = [...this.suggested.map((id) => cases[id]), ...list.shown.slice(place), ...list.shown.slice(0, place)];
    const listed = new Set(list.shown);
    const isToDo = (one) => !one.checked && !["labelled", "failed"].includes(one.status) && !this.skipped.has(one);
    const next = order.find((one) => listed.has(one) && isToDo(one));
    if (!next) {
      tell(`${$("notice").textContent} No case in this list is left to do.`.trim(), $("notice").classList[1]);
      return list.choose(list.current ?? list.shown[0]);
    }
    await list.choose(next);
    if (next.status !== "failed" || next !== list.current) return;
    tell(`Skipped ${next.message}`, "review");
    await this.advance();
  },

  connect() {
    const once = (id) => (_, event) => event.repeat || $(id).click();
    KEYS.unshift([["Enter"], "Enter", "accept the case", once("accept")]);
    KEYS.splice(1, 0, [["r"], "R", mode === "label" ? "skip it" : "reject it", once("reject")]);
    on("accept", "click", () => this.decide("accepted"));
    on("reject", "click", () => {
      if (mode === "review") return this.decide("rejected");
      this.skipped.add(scene.one);
      tell("");
      busy(() => this.advance());
    });
    $("add-labels")?.addEventListener("click", () =>
      busy(async () => {
        const { message, complete } = await ask("/labels", {});
        tell(message, complete ? "ok" : "review");
      }),
    );
    list.fill(null);
    busy(async () => {
      if (mode === "label") await connectLabelling();
      const [unfinished] = edits.byCase.keys();
      await (unfinished ? list.choose(unfinished) : this.advance());
    });
  },
};
