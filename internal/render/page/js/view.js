import {Chart, margins, newTimeAxis} from "./charts.js";
import {add, clamp, shared} from "./dom.js";
import {clock, duration} from "./format.js";
import {listenToKeys, listenToPointers} from "./gestures.js";
import {Marks, Rows} from "./rows.js";

// An arrow key crosses what is shown in so many strides.
const strides = 50;

const hint = matchMedia("(pointer: coarse)").matches
	? "Tap to read a value. Pinch, or drag sideways, to zoom."
	: "Point to read a value, and drag to zoom. Keys, with the charts in focus: ← → ↑ ↓ + − Esc.";

// A View is one job's timeline over its charts. chart.go describes the job.
export class View {
	time = undefined; // at which the cursor stands
	row = 0; // that is read out
	finding = -1; // that is shown

	constructor(section, job, zoom) {
		Object.assign(this, {section, job, zoom, box: section.querySelector(".charts"), readout: section.querySelector(".readout")});
		for (const side in margins) this.box.style.setProperty("--" + side, `${margins[side]}px`);
		this.rows = new Rows(this.box, job, zoom);
		this.plots = job.rows.length > 0 ? [newTimeAxis(this.box, zoom)] : [];
		this.marks = new Marks(this.box, job, zoom);
		this.charts = job.plots.map(plot => new Chart(this.box, plot, zoom));
		this.plots.push(...this.charts.map(chart => chart.u));
		this.overlay = add(this.box, "div", "overlay track");
		this.restarts = job.starts.slice(1).map(({at}) => [add(this.overlay, "div", "restart"), at]);
		[this.choice, this.selection, this.cursor] = ["choice", "selection", "cursor"].map(name => add(this.overlay, "div", name));
		this.select();
		this.listen();
		this.draw();
	}

	actions = {
		in: () => this.zoom.scale(0.5, this.time),
		out: () => this.zoom.scale(2, this.time),
		all: () => this.showFinding(-1),
		earlier: () => this.zoom.shift(-this.zoom.length / 2),
		later: () => this.zoom.shift(this.zoom.length / 2),
		back: () => this.stride(-1),
		forward: () => this.stride(1),
		first: () => this.moveTo(0),
		last: () => this.moveTo(this.job.seconds),
		up: () => this.moveToRow(this.row - 1),
		down: () => this.moveToRow(this.row + 1),
	};

	listen() {
		listenToPointers(this);
		listenToKeys(this);
		this.zoom.addEventListener("change", () => this.draw());
		this.section.addEventListener("click", ({target}) => {
			const {action, finding} = target.dataset;
			if (action) this.actions[action]();
			if (!finding) return;
			this.showFinding(Number(finding) === this.finding ? -1 : Number(finding));
			this.section.querySelector(".timeline").scrollIntoView();
			this.box.focus({preventScroll: true});
		});
		// A view that is hidden has no width, and is drawn when it is shown again.
		new ResizeObserver(() => {
			if (this.box.clientWidth === this.plots[0].width) return;
			this.readout.style.minHeight = "";
			requestAnimationFrame(() => this.draw()); // or its new height would be observed in turn
		}).observe(this.box);
	}

	draw(width = this.box.clientWidth) {
		if (width === 0) return;
		const {zoom, section} = this, mark = this.job.marks[this.finding];
		for (const u of this.plots) u.batch(() => {
			u.setSize({width, height: u.height});
			u.setScale("x", {min: zoom.from, max: zoom.to});
		});
		this.rows.draw();
		this.marks.draw();
		for (const [line, at] of this.restarts) zoom.place(line, at);
		zoom.place(this.choice, mark?.from, mark?.to);
		const isIdle = {in: zoom.length <= zoom.least * 1.001, out: zoom.isWhole, all: zoom.isWhole && !mark, earlier: zoom.from <= 0, later: zoom.to >= zoom.whole * (1 - 1e-9)};
		for (const button of section.querySelectorAll("[data-action]")) button.ariaDisabled = isIdle[button.dataset.action];
		section.querySelector(".span").textContent = zoom.isWhole ? "" : `${duration(zoom.from)} to ${duration(zoom.to)}`;
		this.describe();
	}

	// select shades the span that is being dragged over, or none.
	select(from, to) { this.zoom.place(this.selection, from, to); }

	// point moves the cursor to a time, and to the row at a height in the window if there is one.
	point(time, y) {
		const row = this.rows.indexAt(y);
		if (row >= 0) this.row = row;
		this.time = time;
		this.describe();
	}

	stride(direction) {
		const {zoom, job} = this, from = clamp(this.time ?? zoom.from, zoom.from, zoom.to);
		this.moveTo(from + direction * Math.max(zoom.length / strides, job.seconds / job.columns));
	}

	moveTo(time) {
		this.time = clamp(time, 0, this.job.seconds);
		this.zoom.reach(this.time);
		this.describe();
	}

	moveToRow(row) {
		if (!this.job.rows[row]) return false;
		this.row = row;
		this.moveTo(this.time ?? this.zoom.from);
	}

	showFinding(index) {
		const mark = this.job.marks[this.finding = index];
		for (const button of this.section.querySelectorAll("[data-finding]")) button.ariaPressed = Number(button.dataset.finding) === index;
		if (!mark) return this.zoom.showAll();
		const margin = Math.max((mark.to - mark.from) / 2, this.job.seconds / strides);
		this.time = (mark.from + mark.to) / 2;
		this.zoom.show(mark.from - margin, mark.to + margin);
	}

	get isCursorInSight() {
		const share = this.zoom.share(this.time);
		return share > -1e-9 && share < 1 + 1e-9 && this.time <= this.job.seconds;
	}

	// describe says what happened at the cursor.
	describe() {
		const {job, zoom, readout} = this, time = this.isCursorInSight ? this.time : undefined;
		const values = this.charts.map(chart => chart.read(time, Math.max(zoom.length / strides, job.seconds / job.columns)));
		zoom.place(this.cursor, time);
		this.rows.choose(time === undefined ? -1 : this.row);
		readout.textContent = time === undefined ? hint : this.words(time);
		if (time !== undefined) add(readout, "span", "spoken", ` ${values.join(", ")}`);
		// It only grows, or the charts would move up and down under the pointer.
		readout.style.minHeight = `${readout.offsetHeight}px`;
	}

	words(time) {
		const {job} = this, column = Math.min(Math.floor(time / job.seconds * job.columns), job.columns - 1);
		const number = job.starts.findLastIndex(start => start.at <= time), start = job.starts[number];
		const step = job.steps[column], place = job.places[job.causes[column]], row = job.rows[this.row];
		const parts = row?.columns[column].filter(([, , percent]) => percent > 0).map(([part, , percent]) => `${shared.parts[part]} ${percent}%`);
		const moment = [
			`${duration(time)} in`,
			start.clock && clock(start.clock + time - start.at, job.seconds > 12 * 3600 || job.starts.length > 1),
			job.starts.length > 1 && `start ${number + 1}`,
			step !== null && `step ${step.toLocaleString("en")}`,
		];
		const state = [row && `${row.label}: ${parts.join(", ") || "not recorded"}`, place && `phase ${place}`];
		return [moment, state].map(line => line.filter(Boolean).join(" · ")).join("\n");
	}
}
