// Builds an element. Children that are strings become text, so nothing that a user named is ever read as HTML.
function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.filter(child => child != null && child !== false));
  return element;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// A glyph of the icon font that Streamlit serves.
const icon = name => el("span", {className: "as-icon", "aria-hidden": "true"}, name);

const iconButton = (name, title, onclick) =>
  el("button", {type: "button", className: "as-tool", title, "aria-label": title, onclick}, icon(name));

// Rebuilds an element's children only when what they show has changed.
function fill(element, items, build) {
  const signature = JSON.stringify(items);
  if (element.signature === signature) return;
  element.signature = signature;
  element.replaceChildren(...items.map(build));
}

// Sends a message down the server's channel. The answer is null if there is none.
const post = (address, message) => fetch("augscope/call", {method: "POST", body: JSON.stringify({address, message})})
  .then(response => response.ok ? response.json() : null).catch(() => null);

// Puts settings in the address bar. It replaces the entry, so that Back leaves the page, not one tick.
function writeLink({version, query}) {
  const link = window.augscopeLink ??= {}, path = location.pathname;
  if (version < link.version) return;
  link.version = version;
  clearTimeout(link.timer);
  link.timer = setTimeout(() => {
    if (location.pathname === path) history.replaceState(history.state, "", path + (query ? `?${query}` : ""));
  }, 100);
}
