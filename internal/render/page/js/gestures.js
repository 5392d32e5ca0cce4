// What a mouse, fingers and keys do to a view. Moving up and down is left to the browser, which scrolls.
import {clamp} from "./dom.js";

// A press that moves less than this, in CSS pixels, is a click or a tap.
const leastDrag = {mouse: 4, pen: 8, touch: 16};

export function listenToPointers(view) {
	const {box, overlay, zoom} = view;
	const pressed = new Map(); // by pointer: where it came down, the time there, and where it is
	let isPinch = false;

	const shareAt = x => {
		const {left, width} = overlay.getBoundingClientRect();
		return clamp((x - left) / width, 0, 1);
	};
	const timeAt = x => zoom.time(shareAt(x));
	const dragged = ({pointerType}, {from, x}) => !isPinch && Math.abs(x - from) >= (leastDrag[pointerType] ?? leastDrag.touch);
	const spanOf = ({from, x}) => [Math.min(from, x), Math.max(from, x)].map(timeAt);

	// pinch keeps under each finger the time at which it came down.
	const pinch = ([a, b]) => {
		const length = (a.time - b.time) / (shareAt(a.x) - shareAt(b.x));
		const from = a.time - shareAt(a.x) * length;
		if (length > 0 && Number.isFinite(length)) zoom.show(from, from + length);
	};

	box.addEventListener("pointerdown", event => {
		if (event.button !== 0) return;
		box.setPointerCapture(event.pointerId);
		pressed.set(event.pointerId, {from: event.clientX, x: event.clientX});
		for (const pointer of pressed.values()) pointer.time = timeAt(pointer.x);
		isPinch = pressed.size > 1;
		view.select();
	});
	box.addEventListener("pointermove", event => {
		const pointer = pressed.get(event.pointerId);
		if (pointer) pointer.x = event.clientX;
		if (pressed.size > 1) return pinch([...pressed.values()]);
		if (pointer && dragged(event, pointer)) view.select(...spanOf(pointer));
		if (event.pointerType !== "touch") view.point(timeAt(event.clientX), event.clientY);
	});
	for (const type of ["pointerup", "pointercancel"]) box.addEventListener(type, event => {
		const pointer = pressed.get(event.pointerId);
		pressed.delete(event.pointerId);
		view.select();
		if (!pointer || isPinch || type === "pointercancel") return;
		if (dragged(event, pointer)) zoom.show(...spanOf(pointer));
		else view.point(timeAt(event.clientX), event.clientY);
	});
	box.addEventListener("dblclick", () => view.actions.all());
}

const keyActions = {
	"+": "in", "=": "in", "-": "out", "0": "all", Escape: "all",
	ArrowLeft: "back", ArrowRight: "forward", ArrowUp: "up", ArrowDown: "down", Home: "first", End: "last",
};

// An action returns false where it has nothing to do, and then the key scrolls the page as usual.
export function listenToKeys(view) {
	view.box.addEventListener("keydown", event => {
		const action = view.actions[keyActions[event.key]];
		if (event.ctrlKey || event.metaKey || event.altKey || !action) return;
		if (action() !== false) event.preventDefault();
	});
}
