// A flame graph is plain HTML. This says what a box is, and zooms in on one that is chosen.

for (const kind of ["pointerover", "focusin", "click"]) {
	document.addEventListener(kind, (event) => {
		const button = event.target.closest?.(".flame button");
		if (!button) return;
		const flame = button.closest(".flame");
		flame.querySelector(".flame-text").textContent = button.title;
		if (kind === "click") zoomFlame(flame, button.parentElement);
	});
}

function zoomFlame(flame, box) {
	const zoomed = [...flame.querySelectorAll(".flame-zoomed")];
	for (const each of zoomed) each.classList.remove("flame-zoomed");
	if (zoomed.at(-1) === box) return;
	for (let each = box; each !== flame; each = each.parentElement.parentElement) each.classList.add("flame-zoomed");
}
