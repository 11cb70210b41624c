// Drawing again changes only what differs. A node that stays keeps its focus, its selection, and being open or shut.
// A node with a `data-key` is never reused for another key. One with `data-whole` looks after its own contents.

/** A list item goes by the key of what it holds. */
function keyOf(node) {
  const own = node.dataset?.key;
  return own ?? (node.nodeName === "LI" ? node.firstElementChild?.dataset.key : undefined);
}

const identityOf = (node) => `${node.nodeName} ${keyOf(node) ?? node.textContent}`;

/** What a node with other words must share to be reused. A button is never reused, since a click may be under way. */
function shapeOf(node) {
  const isReusable = keyOf(node) == null && node.nodeName !== "BUTTON";
  return isReusable ? `${node.nodeName} ${node.getAttribute?.("class")}` : node;
}

/** For each of the `fresh` nodes that has one, the `old` node that can stand for it. */
function partnersOf(fresh, old) {
  const partners = new Map();
  const unused = new Set(old);
  for (const describe of [identityOf, shapeOf]) {
    const candidates = groupBy(unused, describe);
    for (const node of fresh) {
      const partner = !partners.has(node) && candidates.get(describe(node))?.shift();
      if (unused.delete(partner)) partners.set(node, partner);
    }
  }
  return partners;
}

function copyAttributes(node, fresh) {
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    // The page's policy forbids setting a style as an attribute.
    if (name === "style") node.style.cssText = fresh.style.cssText;
    else setAttributes(node, { [name]: value });
  }
}

function patchNode(node, fresh) {
  if (node instanceof Text) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if ("whole" in node.dataset) return;
  if ("paged" in node.dataset) lengthen(fresh, pagedLength(node));
  copyAttributes(node, fresh);
  node.handlers = {};
  for (const [type, handler] of Object.entries(fresh.handlers ?? {})) listen(node, type, handler);
  const { value } = fresh;
  patch(node, [...fresh.childNodes]);
  if (node.nodeName === "SELECT") node.value = value;
}

/** As `fill`, with children that are newly made. */
function patch(parent, ...children) {
  const fresh = [...fill(new DocumentFragment(), children).childNodes];
  const partners = partnersOf(fresh, [...parent.childNodes]);
  const kept = new Set(partners.values());
  for (const node of [...parent.childNodes]) {
    if (!kept.has(node)) node.remove();
  }
  let next = parent.firstChild;
  for (const node of fresh) {
    const partner = partners.get(node);
    if (partner) patchNode(partner, node);
    if (partner === next) next = next.nextSibling;
    else parent.insertBefore(partner ?? node, next);
  }
  return parent;
}
