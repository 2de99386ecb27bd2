export default function ({ data, parentElement, setTriggerValue }) {
  const [name, features, picture, canvas, prompt] = ["input", "datalist", "img", "svg", "p"].map(
    (tag) => parentElement.querySelector(tag),
  );
  // This function runs again with each answer of the server, perhaps in the middle of a drag.
  const state = (canvas.state ??= { unsent: [], stroke: null, isDragging: false });
  state.unsent = state.unsent.filter((outline) => !data.received.includes(outline.id));
  if (state.file !== data.file) Object.assign(state, { file: data.file, stroke: null, isDragging: false });
  picture.src = data.picture;
  features.replaceChildren(...data.features.map((feature) => new Option(feature)));

  function draw() {
    const own = [...state.unsent.filter((outline) => outline.file === data.file), { points: state.stroke }];
    canvas.replaceChildren(...[...data.outlines, ...own].filter(({ points }) => points).map(({ points, colour }) => {
      const shape = document.createElementNS(canvas.namespaceURI, "polygon");
      shape.setAttribute("points", points.join(" "));
      shape.style.color = colour ?? "white";
      return shape;
    }));
    prompt.hidden = !state.stroke || state.isDragging;
  }

  function keep() {
    if (state.stroke && !state.isDragging && name.value.trim()) {
      state.unsent.push({ id: `${Math.random()}`, file: data.file, feature: name.value, points: state.stroke });
      state.stroke = null;
      setTriggerValue("drawn", state.unsent);
    }
    draw();
  }

  function place(event) {
    const box = canvas.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    keep(); // one that was waiting for its name
    canvas.setPointerCapture(event.pointerId);
    Object.assign(state, { stroke: [place(event)], isDragging: true });
  };
  canvas.onpointermove = (event) => {
    if (!state.isDragging) return;
    state.stroke.push(place(event));
    draw();
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (!state.isDragging) return;
    state.isDragging = false;
    if (state.stroke.length === 1) state.stroke = null; // a click
    keep();
    if (state.stroke) name.focus();
  };
  name.onchange = keep;
  draw();
}
