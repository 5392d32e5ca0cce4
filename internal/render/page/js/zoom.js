import {clamp} from "./dom.js";

const fewestColumns = 4, fewestSeconds = 4;

// A Zoom is the span of time that some jobs show together. It fires "change".
export class Zoom extends EventTarget {
	constructor(jobs) {
		super();
		this.jobs = jobs;
		this.whole = Math.max(...jobs.map(job => job.seconds));
		const finest = Math.min(...jobs.map(job => job.seconds / job.columns));
		this.least = Math.min(Math.max(fewestColumns * finest, fewestSeconds), this.whole);
		this.showAll();
	}

	get length() { return this.to - this.from; }
	get isWhole() { return this.length >= this.whole * (1 - 1e-9); }

	// share and time convert between a time and its place, from 0 at the left edge to 1 at the right.
	share(time) { return (time - this.from) / this.length; }
	time(share) { return this.from + share * this.length; }

	show(from, to) {
		const length = clamp(to - from, this.least, this.whole);
		this.from = clamp((from + to - length) / 2, 0, this.whole - length);
		this.to = this.from + length;
		this.dispatchEvent(new Event("change"));
	}

	showAll() { this.show(0, this.whole); }

	shift(by) { this.show(this.from + by, this.to + by); }

	// scale keeps a time at its place, or the middle if that is out of sight.
	scale(factor, around) {
		if (!(around >= this.from && around <= this.to)) around = this.time(0.5);
		this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
	}

	// reach brings a time into sight.
	reach(time) {
		const by = clamp(0, time - this.to, time - this.from);
		if (by) this.shift(2 * by);
	}

	// place lays an element over a span of its parent, or hides it if that is out of sight.
	place(element, from, to = from) {
		const [left, right] = [from, to].map(time => clamp(this.share(time), 0, 1));
		element.hidden = !(to >= this.from && from <= this.to);
		Object.assign(element.style, {left: `${100 * left}%`, width: `${100 * (right - left)}%`});
	}
}
