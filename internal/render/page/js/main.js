import {listenToTable} from "./table.js";
import {View} from "./view.js";
import {Zoom} from "./zoom.js";

// In CSS pixels.
const printWidth = 680;

// The views that have been made, which the browser tests look at.
const views = window.views = [];

// showTogether makes the views of some sections, with one zoom. A job's data is parsed only here.
function showTogether(sections) {
	const drawn = sections.filter(section => section.querySelector(".charts:empty"));
	if (drawn.length === 0) return;
	const jobs = drawn.map(section => JSON.parse(section.querySelector("script").textContent));
	const zoom = new Zoom(jobs);
	views.push(...drawn.map((section, i) => new View(section, jobs[i], zoom)));
}

// followLink draws the job that the address names, or puts the focus back on the row that led to one.
function followLink(event) {
	const section = document.querySelector(".job:target");
	if (section) return showTogether([section]);
	if (event) [...document.querySelectorAll("#jobs a")].find(link => link.hash === new URL(event.oldURL).hash)?.focus();
}

const jobTable = document.querySelector(".sortable");
if (jobTable) {
	listenToTable(jobTable);
	addEventListener("hashchange", followLink);
	// The browser may not have found the target before the page has loaded.
	addEventListener("load", () => followLink());
} else {
	showTogether([...document.querySelectorAll(".job")]);
}

const redraw = width => views.forEach(view => view.draw(width));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
addEventListener("beforeprint", () => redraw(printWidth));
addEventListener("afterprint", () => redraw());
