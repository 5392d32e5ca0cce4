// The charts, and the time axis under the rows, which uPlot draws.
import {add, color, shared} from "./dom.js";
import {duration, quantity, roundTimes} from "./format.js";

// In CSS pixels.
export const margins = {left: 56, right: 8};
const axisHeight = 24, plotHeight = 120, letterWidth = 7;

const fewPoints = 40;

// The ticks of a value axis stand 1, 2 or 5 times a power of ten apart.
const roundValues = Array.from({length: 60}, (_, i) => i - 20).flatMap(power => [1, 2, 5].map(n => Number(`${n}e${power}`)));

const axisStyle = {stroke: () => color("faint"), font: "12px system-ui, sans-serif", grid: {stroke: () => color("rule"), width: 1}, ticks: {show: false}};

// timeLabelWidth leaves room for each unit that a tick's label takes, of which there are more deep in a zoom.
function timeLabelWidth({to, length}) {
	const unitOf = seconds => [60, 3600, 86400].filter(unit => seconds >= unit).length;
	const units = unitOf(to) - unitOf(length / 4) + 1;
	return letterWidth * (1 + 3 * Math.max(units, 2));
}

// roundRange widens a range to ticks, of which it then has at least two.
function roundRange(low, high) {
	const step = roundValues.find(each => each >= (high - low) / 3);
	return [step * Math.floor(low / step), step * Math.ceil(high / step)];
}

function newPlot(parent, zoom, {height, series, bands, yAxis, range}, values) {
	const fits = (u, time) => u.valToPos(time, "x") + letterWidth * duration(time).length / 2 <= u.width - margins.left;
	const timeAxis = {
		...axisStyle, size: axisHeight, incrs: roundTimes,
		space: () => timeLabelWidth(zoom),
		values: (u, ticks) => ticks.map(time => fits(u, time) ? duration(time) : ""),
	};
	return new uPlot({
		width: parent.clientWidth, height, series, bands, legend: {show: false}, cursor: {show: false},
		padding: [height > plotHeight / 2 ? 8 : 0, margins.right, 0, 0],
		scales: {x: {time: false, range: () => [zoom.from, zoom.to]}, y: {range}},
		axes: [timeAxis, {...axisStyle, size: margins.left, gap: 3, ...yAxis}],
	}, values, parent);
}

export function newTimeAxis(parent, zoom) {
	return newPlot(parent, zoom, {height: axisHeight + 4, series: [{}, {}], yAxis: {values: () => [], grid: {show: false}}, range: [0, 1]}, [[0], [null]]);
}

// lossRange fits the loss of all the jobs that zoom together, in the span that they show.
function lossRange(zoom) {
	let low = Infinity, high = -Infinity;
	for (const {at, mean, min = mean, max = mean} of zoom.jobs.flatMap(job => job.plots.filter(plot => plot.unit === ""))) {
		at.forEach((time, i) => {
			// The neighbours of the span count, since lines lead to them.
			if (mean[i] === null || (at[i + 1] ?? time) < zoom.from || (at[i - 1] ?? time) > zoom.to) return;
			[low, high] = [Math.min(low, min[i]), Math.max(high, max[i])];
		});
	}
	if (low > high) return [0, 1];
	const pad = Math.max(Math.abs(high) / 200, 1e-12); // or a steady loss would have no range
	return high === 0 && low === 0 ? [0, 1] : roundRange(low >= 0 ? Math.max(low - pad, 0) : low - pad, high + pad);
}

// A Chart shows one plot, with its value at the cursor in its heading.
export class Chart {
	constructor(parent, plot, zoom) {
		const {title, unit, at, mean, min, max} = this.plot = plot;
		this.value = add(add(parent, "h3", "", title), "span", "faint");
		const lone = mean.flatMap((value, i) => value !== null && (mean[i - 1] ?? null) === null && (mean[i + 1] ?? null) === null ? [i] : []);
		// Points are shown where they are few. One that no line reaches always is.
		const show = (u, _, first, last) => last - first <= Math.max(fewPoints, u.width / 12);
		const points = {size: 5, fill: () => color("working"), show, filter: (_, __, areShown) => areShown || lone.length === 0 ? null : lone};
		const line = {stroke: () => color("working"), width: 1.5, points}, edge = {stroke: "transparent", points: {show: false}};
		this.u = newPlot(parent, zoom, {
			height: plotHeight,
			series: min ? [{}, edge, edge, line] : [{}, line],
			bands: min ? [{series: [1, 2], fill: () => color("working") + "40"}] : [],
			yAxis: {space: 18, incrs: roundValues, values: (_, ticks) => ticks.map(tick => quantity(tick, unit, 7))},
			range: unit ? roundRange(0, shared.tops[unit] || 1) : () => lossRange(zoom),
		}, min ? [at, max, min, mean] : [at, mean]);
		this.read(undefined);
	}

	// read shows the point nearest to a time, if a line passes there or the point is near, and returns the text.
	read(time, near) {
		const {title, unit, at, mean, min, max} = this.plot;
		if (time === undefined) return this.value.textContent = min ? " mean and range" : "";
		const next = at.findIndex(each => each >= time), after = next < 0 ? at.length : next;
		const around = [after - 1, after].filter(i => (mean[i] ?? null) !== null);
		const [i] = around.toSorted((a, b) => Math.abs(at[a] - time) - Math.abs(at[b] - time));
		let text = "no reading";
		if (around.length === 2 || Math.abs(at[i] - time) <= near) {
			const digits = unit ? 3 : 4, [low, high] = [min ?? mean, max ?? mean].map(values => quantity(values[i], "", digits));
			text = quantity(mean[i], unit, digits) + (low === high ? "" : ` (${low} to ${high})`);
		}
		this.value.textContent = " " + text;
		return `${title} ${text}`;
	}
}
