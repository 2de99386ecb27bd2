export default function ({ data, parentElement }) {
  const gallery = parentElement.querySelector(".gallery");
  gallery.style.gridTemplateColumns = data.columns;
  gallery.replaceChildren(...data.tiles.map((tile) => {
    const card = document.createElement(tile.href ? "a" : "div");
    card.className = tile.selected ? "tile selected" : "tile";
    card.title = tile.hint;
    const picture = card.appendChild(new Image());
    picture.src = tile.picture;
    picture.alt = tile.hint;
    for (const part of ["title", "caption", "badge"].filter((part) => tile[part])) {
      Object.assign(card.appendChild(document.createElement("div")), { className: part, textContent: tile[part] });
    }
    if (tile.colour) card.style.setProperty("--dot", tile.colour);
    if (tile.href) {
      card.href = tile.href;
      card.onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return; // a new tab
        event.preventDefault();
        // As with Forward, Streamlit then runs the page that the address names.
        history.pushState({}, "", card.href);
        dispatchEvent(new PopStateEvent("popstate"));
      };
    }
    return card;
  }));
}
