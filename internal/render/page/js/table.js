// The table of jobs: a heading sorts by its column, and a row leads to its job.

const byText = new Intl.Collator("en", {numeric: true}).compare;

export function listenToTable(table) {
	table.tHead.addEventListener("click", ({target}) => {
		const heading = target.closest("th");
		if (heading) sortBy(table, heading);
	});
	table.tBodies[0].addEventListener("click", event => {
		const link = event.target.closest("tr").querySelector("a");
		if (event.ctrlKey || event.metaKey || event.shiftKey || !getSelection().isCollapsed && event.target !== link) return;
		event.preventDefault();
		location.hash = link.hash;
	});
}

// sortBy puts the largest number first, or text from A. A column that is sorted already is reversed.
function sortBy(table, heading) {
	const body = table.tBodies[0], cellOf = row => row.cells[heading.cellIndex];
	const isNumeric = "order" in cellOf(body.rows[0]).dataset;
	const ascends = heading.ariaSort ? heading.ariaSort === "descending" : !isNumeric;
	const compare = isNumeric ? (a, b) => a.dataset.order - b.dataset.order : (a, b) => byText(a.textContent, b.textContent);
	for (const each of table.tHead.rows[0].cells) each.ariaSort = null;
	heading.ariaSort = ascends ? "ascending" : "descending";
	body.append(...[...body.rows].sort((a, b) => (ascends ? 1 : -1) * compare(cellOf(a), cellOf(b))));
}
