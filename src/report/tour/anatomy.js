"use strict";

const TEACHING_MACHINES = ["One core", "Two cores", "One SM", "16 SMs"];
const REGISTER_TONES = { i: "gold", a: "teal", b: "purple", c: "green" };

/** The registers of every lane and the elements of C, once the steps up to `last` are done. */
function anatomyState({ steps }, last) {
  const state = { registers: {}, stored: new Set() };
  for (const { note, values } of steps.slice(0, last + 1)) {
    const name = note.split(" ")[0];
    state.written = name in REGISTER_TONES ? name : null;
    state.storing = name === "C[i]" ? state.registers.i : [];
    if (state.written) state.registers[name] = values;
    for (const index of state.storing) state.stored.add(index);
  }
  return state;
}

/** One fetch over its lanes, each with an ALU and registers. Returns the height at which it ends. */
function drawTeachingUnit(sheet, x, top, width, machine, unit, state, note) {
  const rowHeight = sheet.isNarrow ? 24 : 32;
  const height = 150 + 5 * rowHeight;
  sheet.box(x, top, width, height, "panel");
  sheet.text(x + 10, top + 16, `${machine.unit === "SM" ? "SM" : "Core"}${machine.units > 1 ? ` ${unit}` : ""}: fetch and decode`, "grey", "start", sheet.size - 1);
  const fetchWidth = Math.min(width - 20, 300);
  const pitch = Math.min((width - 36) / machine.lanes, 110);
  const left = x + 26 + (width - 36 - pitch * machine.lanes) / 2;
  const middle = machine.lanes > 1 ? x + width / 2 : left + pitch / 2;
  sheet.box(x + (width - fetchWidth) / 2, top + 32, fetchWidth, 36, "blue solid", note, sheet.size + (sheet.isNarrow ? 0 : 2));
  for (const lane of range(machine.lanes)) {
    const laneX = left + lane * pitch;
    sheet.wire(middle, top + 68, laneX + pitch / 2, top + 128, "blue", 2);
    sheet.box(laneX + 2, top + 128, pitch - 4, rowHeight + 4, "blue tint", "ALU");
    Object.entries(REGISTER_TONES).forEach(([name, tone], row) => {
      const y = top + 140 + (row + 1) * rowHeight;
      const value = state.registers[name]?.[unit * machine.lanes + lane];
      const look = value === undefined ? "empty" : `${tone} ${state.written === name ? "solid" : "tint"}`;
      sheet.box(laneX + 2, y, pitch - 4, rowHeight - 4, look, value ?? [], Math.min(sheet.size, pitch / 3.5));
      if (lane === 0) sheet.text(left - 10, y + rowHeight / 2 - 2, name, `${tone} bold code`, "middle");
    });
  }
  return top + height;
}

/** The SMs after the first, too small for their values. */
function drawOtherUnits(sheet, x, top, width, machine, state) {
  const across = 5;
  const pitch = (width + 6) / across;
  for (const index of range(machine.units - 1)) {
    const [left, y] = [x + (index % across) * pitch, top + Math.floor(index / across) * 58];
    sheet.box(left, y, pitch - 6, 53, "panel");
    sheet.box(left + 4, y + 4, pitch - 14, 15, "blue solid", `SM ${index + 1}`, 11);
    Object.entries(REGISTER_TONES).forEach(([name, tone], row) => {
      const look = state.registers[name] ? `${tone} ${state.written === name ? "solid" : "tint"}` : "empty";
      drawGrid(sheet, left + 3, y + 22 + row * 7, pitch - 12, machine.lanes, machine.lanes, 7, look);
    });
  }
  return top + Math.ceil((machine.units - 1) / across) * 58;
}

function anatomyPicture(machine, step, width) {
  const sheet = new Sheet(width);
  const state = anatomyState(machine, step);
  const { note, cycle } = machine.steps[step];
  const listWidth = sheet.isNarrow ? width : 250;
  const lineHeight = sheet.isNarrow ? 18 : 28;
  // In the order of issue, which the compiler has chosen.
  const program = [...new Set(machine.steps.map((each) => each.note))];
  program.forEach((line, index) => {
    if (line === note) sheet.box(0, index * lineHeight, listWidth, lineHeight - 1, "blue solid");
    sheet.text(10, (index + 0.5) * lineHeight, line, line === note ? "inverse code" : "code");
  });
  const listHeight = program.length * lineHeight;
  const [x, top] = sheet.isNarrow ? [0, listHeight + 10] : [listWidth + 24, 0];
  const shown = machine.units === 2 ? 2 : 1;
  const pitch = (width - x + 12) / shown;
  let y = largest(range(shown).map((unit) => drawTeachingUnit(sheet, x + unit * pitch, top, pitch - 12, machine, unit, state, note)));
  if (machine.units > shown) y = drawOtherUnits(sheet, x, y + 6, width - x, machine, state);
  y = Math.max(y, listHeight) + 20;
  sheet.text(0, y, `C in memory: ${state.stored.size} of ${machine.elements} elements are done`, "grey");
  const columns = sheet.isNarrow ? 32 : 64;
  const cell = width / columns;
  for (const index of range(machine.elements)) {
    const look = state.storing.includes(index) ? "green solid" : state.stored.has(index) ? "green tint" : "empty";
    sheet.box((index % columns) * cell + 1, y + 14 + Math.floor(index / columns) * cell, cell - 2, cell - 2, look);
  }
  const fetches = machine.units === 1 ? "One fetch drives" : `${machine.units} fetches drive`;
  const caption = `Cycle ${cycle}: ${note.replace(/\?$/, "")}. ${fetches} ${plural(machine.units * machine.lanes, "ALU")}. ` +
    `This machine needs ${plural(machine.steps.length, "instruction")} for the whole sum, at ${machine.mhz} MHz.`;
  return { picture: sheet.finish(y + 14 + (machine.elements / columns) * cell, caption), caption };
}

LESSONS.anatomy = {
  title: "Anatomy of a GPU",
  machine: "Four teaching machines",
  opening: "Add two vectors of 128 numbers. One core can do it in a loop. Two slower cores use less power for it. " +
    "And if every core is going to run the same instruction anyway, they might as well share the part that fetches it. That is a GPU.",
  source: "After P. Bulić, Anatomy of a GPU.",
  figures: (results, { machines, power }) => [
    figure({
      title: "One fetch, eight lanes",
      lead: "C = A + B, with A[i] = i and B[i] = 100 i. Every lane has its own registers, so the same instruction works on different data.",
      choices: { machine: { label: "Machine", options: TEACHING_MACHINES, first: 2 } },
      steps: {
        count: (state) => machines[state.machine].steps.length,
        name: (state) => `cycle ${machines[state.machine].steps[state.step].cycle}`,
        first(state) {
          const adds = machines[state.machine].steps.flatMap(({ note }, index) => (note.startsWith("c =") ? [index] : []));
          return adds[2] ?? adds[0];
        },
      },
      draw: (state, width) => anatomyPicture(machines[state.machine], state.step, width),
    }),
    figure({
      title: "What each machine costs",
      choices: { measure: { label: "Show", options: ["Time", "Power", "Energy"] } },
      draw({ measure }, width) {
        const [valueOf, format] = [
          [(run) => run.time_ns, (run) => `${formatTime(run.time_ns)}, ${plural(run.passes, "pass", "passes")}`],
          [(run) => run.watts, (run) => `${figureText(run.watts)} W`],
          [(run) => run.energy_j, (run) => `${figureText(run.energy_j * 1e9)} nJ`],
        ][measure];
        const rows = results.machines.map((run, index) => ({ label: TEACHING_MACHINES[index], bars: [{ value: valueOf(run), look: `${toneOf(measure)} solid`, text: format(run) }] }));
        const [one, two, sm] = results.machines;
        const caption = `Two cores, each of half the size and half the clock, take as long as one, on ${percent(two.watts / one.watts)} of its power. ` +
          `One SM is ${figureText(one.time_ns / sm.time_ns)} times as fast as one core, on ${percent(sm.energy_j / one.energy_j)} of its energy.`;
        return { picture: barPicture(width, rows, caption), caption };
      },
    }),
    figure({
      title: "Power against clock and voltage",
      lead: "A chip draws C × V² × f. A slower clock also lets the voltage fall, and that counts twice.",
      steps: { count: () => power.length, name: ({ step }) => `${power[step].mhz} MHz`, first: () => 4 },
      draw({ step }, width) {
        const [run, full] = [power[step], power.at(-1)];
        const series = [
          { label: "voltage held", tone: "grey", dash: [6, 4], points: power.map((each) => [each.mhz, each.watts_at_full_voltage]) },
          { label: "voltage lowered with the clock", tone: "orange", points: power.map((each) => [each.mhz, each.watts]), pointRadius: power.map((each) => (each === run ? 8 : 2.5)) },
        ];
        const label = { x: run.mhz, y: run.watts + 0.03, text: `${figureText(run.volts)} V, ${figureText(run.watts)} W`, tone: "orange" };
        const { half_capacitance_each: halved, full_capacitance_each: kept } = results.two_core_power;
        return {
          picture: lineChart("Power against clock", width, series, { title: "Clock of one core (MHz)", min: power[0].mhz }, { title: "Power (W)" }, [label]),
          caption: `At ${run.mhz} MHz the core has ${percent(full.time_ns / run.time_ns)} of its speed for ${percent(run.watts / full.watts)} of its power. ` +
            `Two cores at half the clock draw ${percent(kept)}, or ${percent(halved)} if each is half the size.`,
        };
      },
    }),
  ],
};
