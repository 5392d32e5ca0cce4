// The timeline: a row for each GPU or group of them, and a mark for each finding.
import {add, clamp, color, shared} from "./dom.js";

const maxMarks = 6, longestLabelBeside = "GPU 100".length;

export class Rows {
	constructor(parent, job, zoom) {
		Object.assign(this, {job, zoom});
		const areShort = job.rows.every(row => !row.reason && row.label.length <= longestLabelBeside);
		const box = add(parent, "div", areShort ? "beside" : "");
		this.elements = job.rows.map(row => {
			const element = add(box, "div", "row track");
			add(element, "b", "", row.label);
			if (row.reason) add(element, "span", "reason", `: ${row.reason}`);
			add(element, "canvas");
			return element;
		});
	}

	draw() {
		const colors = shared.parts.map(color);
		this.job.rows.forEach((row, i) => this.paint(this.elements[i].querySelector("canvas"), row, colors));
	}

	paint(canvas, row, colors) {
		const width = canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
		const height = canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
		const context = canvas.getContext("2d");
		for (let x = 0; x < width; x++) {
			const shares = this.shares(row, this.zoom.time(x / width), this.zoom.time((x + 1) / width));
			// Rounding up keeps a short stall in sight. Work, which is the first part and the lowest, gives way.
			let top = 0;
			for (let part = shares.length - 1; part >= 0; part--) {
				if (!shares[part]) continue;
				const pixels = part === 0 ? height - top : Math.ceil(shares[part] * height - 1e-6);
				context.fillStyle = colors[part];
				context.fillRect(x, top, 1, pixels);
				top += pixels;
			}
		}
	}

	// shares gives each part's share of a row's height, over a span of time.
	shares(row, from, to) {
		const {seconds, columns, slots} = this.job;
		const [first, end] = [from, to].map(time => Math.floor(time / seconds * columns));
		const recorded = row.columns.slice(first, Math.max(end, first + 1)).filter(column => column.length > 0);
		const shares = [];
		for (const [part, count] of recorded.flat()) shares[part] = (shares[part] ?? 0) + count / slots / recorded.length;
		return shares;
	}

	// indexAt returns that of the row at a height in the window, or -1.
	indexAt(y) {
		return this.elements.map(element => element.getBoundingClientRect()).findIndex(box => y >= box.top && y <= box.bottom);
	}

	choose(index) {
		this.elements.forEach((element, i) => element.classList.toggle("chosen", i === index));
	}
}

export class Marks {
	constructor(parent, job, zoom) {
		this.zoom = zoom;
		this.marks = job.marks.slice(0, maxMarks).map(mark => {
			const track = add(parent, "div", "mark track");
			return {...mark, track, bracket: add(track, "i"), name: add(track, "span", "", mark.label)};
		});
	}

	// draw puts each name after its bracket, or else before it, or else in it.
	draw() {
		for (const {from, to, track, bracket, name} of this.marks) {
			this.zoom.place(bracket, from, to);
			name.hidden = bracket.hidden;
			const left = bracket.offsetLeft, right = left + bracket.offsetWidth, room = name.offsetWidth, last = track.clientWidth - room;
			name.style.left = `${right <= last ? right : left >= room ? left - room : clamp(left + 8, 0, last)}px`;
		}
	}
}
