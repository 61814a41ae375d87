// Rows of coloured spans along a time axis, for the timeline and the warps. Chart.js would need an
// object for each span, and these have tens of thousands.
"use strict";

const LABEL_WIDTH = 84;
const AXIS_HEIGHT = 20;
const TICK_SPACING = 110;

/** Each row has a `label` and `spans`, in order, of {start, end, colour}. */
class Lanes {
  constructor({ description, rows, rowHeight, window, format, describe, choose }) {
    Object.assign(this, { rows, rowHeight, format, describe, choose });
    this.end = largest(rows.map((row) => row.spans.at(-1).end)) || 1;
    [this.from, this.to] = window ?? [0, this.end];
    this.row = 0;
    this.index = -1;
    this.canvas = element("canvas", { className: "lanes", tabIndex: 0, role: "application", ariaLabel: description });
    this.canvas.style.height = `${rows.length * rowHeight + AXIS_HEIGHT}px`;
    this.readout = element("p", { className: "readout", ariaLive: "polite" });
    this.readout.textContent = "Point at a span, or step with the arrow keys. Drag to move; + and − zoom.";
    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  node() {
    const button = (text, onclick) => element("button", { type: "button", onclick }, text);
    const controls = element(
      "div",
      { className: "controls" },
      button("Zoom in", () => this.zoom(0.5)),
      button("Zoom out", () => this.zoom(2)),
      button("Show all", () => this.show(0, this.end)),
    );
    return element("div", {}, this.canvas, this.readout, controls);
  }

  get pixelsPerUnit() {
    return (this.canvas.clientWidth - LABEL_WIDTH) / (this.to - this.from);
  }

  get current() {
    return this.rows[this.row].spans[this.index];
  }

  timeAt(event) {
    return this.from + (event.offsetX - LABEL_WIDTH) / this.pixelsPerUnit;
  }

  listen() {
    this.canvas.onpointermove = (event) => {
      if (event.buttons === 0) return this.point(Math.floor(event.offsetY / this.rowHeight), this.timeAt(event));
      const shift = event.movementX / this.pixelsPerUnit;
      this.show(this.from - shift, this.to - shift);
    };
    this.canvas.onclick = () => this.current && this.choose?.(this.current);
    this.canvas.onwheel = (event) => {
      if (!event.ctrlKey && document.activeElement !== this.canvas) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(event));
    };
    const actions = {
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      ArrowUp: () => this.point(this.row - 1, this.current?.start ?? this.from),
      ArrowDown: () => this.point(this.row + 1, this.current?.start ?? this.from),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      Enter: this.canvas.onclick,
    };
    this.canvas.onkeydown = (event) => {
      if (!actions[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      actions[event.key]();
    };
  }

  /** Selects the span of a row that is nearest to a time. */
  point(row, time) {
    const spans = this.rows[row]?.spans;
    if (!spans) return;
    const before = Math.max(spans.findLastIndex((span) => span.start <= time), 0);
    const isNextNearer = spans[before + 1] && spans[before + 1].start - time < time - spans[before].end;
    this.select(row, isNextNearer ? before + 1 : before);
  }

  step(direction) {
    this.select(this.row, Math.min(Math.max(this.index + direction, 0), this.rows[this.row].spans.length - 1));
    const { start, end } = this.current;
    const half = (this.to - this.from) / 2;
    if (end < this.from || start > this.to) this.show(start - half, start + half);
  }

  select(row, index) {
    Object.assign(this, { row, index });
    this.readout.textContent = this.describe(this.current);
    this.draw();
  }

  zoom(factor, around = this.current?.start ?? (this.from + this.to) / 2) {
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, 8), this.end);
    this.from = Math.min(Math.max(from, 0), this.end - length);
    this.to = this.from + length;
    this.draw();
  }

  draw() {
    const { canvas, rowHeight, pixelsPerUnit } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const xOf = (time) => LABEL_WIDTH + Math.max(time - this.from, 0) * pixelsPerUnit;
    const boxOf = (span, row) => [xOf(span.start), row * rowHeight, Math.max(xOf(span.end) - xOf(span.start), 1), rowHeight - 1];
    const rowsPerLabel = Math.ceil(14 / rowHeight);
    const faint = themeColour("faint");
    // The first of a group of rows has the only label, and must keep it.
    const startsGroup = (row) => Boolean(this.rows[row]?.label) && this.rows[row + 1]?.label === "";
    const hasRoom = (row) => !Array.from({ length: rowsPerLabel - 1 }, (_, i) => row + i + 1).some(startsGroup);
    this.rows.forEach(({ label, spans }, row) => {
      pen.fillStyle = faint;
      if (startsGroup(row) || (row % rowsPerLabel === 0 && hasRoom(row)))
        pen.fillText(label, 0, row * rowHeight + Math.max(rowHeight / 2, 5), LABEL_WIDTH - 4);
      const visible = spans.filter((span) => span.end >= this.from && span.start <= this.to);
      // Spans that must not be missed go last, since at under a pixel they overlap their neighbours.
      for (const span of [...visible.filter((span) => !span.isOnTop), ...visible.filter((span) => span.isOnTop)]) {
        pen.fillStyle = span.colour;
        pen.fillRect(...boxOf(span, row));
      }
    });
    pen.strokeStyle = themeColour("text");
    if (this.current && this.current.end >= this.from) pen.strokeRect(...boxOf(this.current, this.row));

    const rough = TICK_SPACING / pixelsPerUnit;
    const power = 10 ** Math.floor(Math.log10(rough));
    const tick = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const bottom = this.rows.length * rowHeight;
    pen.fillStyle = faint;
    for (let time = Math.ceil(this.from / tick) * tick; time < this.to; time += tick) {
      pen.fillRect(xOf(time), bottom, 1, 14);
      pen.fillText(this.format(time, tick), xOf(time) + 4, bottom + 10);
    }
  }
}
