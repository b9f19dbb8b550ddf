// The user's changes to each case, with undo and redo. The browser stores them, so that a reload loses none.
//
// A state has `pins`, a list of [source, landmark, point] in which an absent landmark has no point, and on the first
// image also a `design`. States are replaced, never changed.

const edits = {
  byCase: new Map(), // only those that differ from what is on disk
  past: [],
  future: [],
  stored: true, // false once the browser has refused to store one
  onChange: () => {},

  base: (one) => ({ pins: one?.pins ?? [] }),
  key: (one) => `modelgraph ${mode} ${about.key} ${one.key}`,

  of(one) {
    return this.byCase.get(one) ?? this.base(one);
  },

  // Call before each change that Undo should take back as one.
  remember(one) {
    this.past.push([one, this.of(one)]);
    this.future = [];
  },

  replace(one, state) {
    const changed = JSON.stringify(state) !== JSON.stringify(this.base(one));
    if (changed) this.byCase.set(one, state);
    else this.byCase.delete(one);
    try {
      if (changed) localStorage.setItem(this.key(one), JSON.stringify(state));
      else localStorage.removeItem(this.key(one));
    } catch {
      this.stored = false;
    }
    this.onChange(one);
  },

  change(one, state) {
    this.remember(one);
    this.replace(one, state);
  },

  // The case's state with a landmark at a point, absent for null, or free for undefined.
  withPin(one, source, landmark, point) {
    const others = this.of(one).pins.filter(([s, i]) => s !== source || i !== landmark);
    const added = point === undefined ? [] : [[source, landmark, point?.map((value) => +value.toFixed(3)) ?? null]];
    return { ...this.of(one), pins: [...others, ...added].sort((a, b) => a[0] - b[0] || a[1] - b[1]) };
  },

  step(from, to) {
    if (!from.length) return;
    const [one, state] = from.pop();
    to.push([one, this.of(one)]);
    this.replace(one, state);
  },

  undo: () => edits.step(edits.past, edits.future),
  redo: () => edits.step(edits.future, edits.past),

  // Once a case is on disk, there is nothing of it to undo.
  forget(one) {
    [this.past, this.future] = [this.past, this.future].map((steps) => steps.filter(([other]) => other !== one));
    this.replace(one, this.base(one));
  },

  // What a later fit has taken up is no longer a change.
  load() {
    try {
      const kept = { ...localStorage };
      this.byCase.clear();
      for (const one of cases) {
        const text = kept[this.key(one)];
        if (text === JSON.stringify(this.base(one))) localStorage.removeItem(this.key(one));
        else if (text) this.byCase.set(one, JSON.parse(text));
      }
    } catch {
      this.stored = false;
    }
  },
};
