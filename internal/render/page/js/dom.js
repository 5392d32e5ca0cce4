// Small helpers for the document.

// add appends an element. Its text is never taken as HTML.
export function add(parent, tag, className = "", textContent = "") {
	return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent}));
}

// color returns one of the style sheet's, in the present scheme.
export const color = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// What the charts of all jobs have in common; chart.go describes it.
export const shared = JSON.parse(document.getElementById("shared").textContent);
