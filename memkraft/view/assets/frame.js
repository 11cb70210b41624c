// The header, apart from the tabs: the theme, the gateway's account, and what this browser remembers.

/** Read a value from `localStorage` or `sessionStorage`, or with a `value` keep it. A browser may refuse both. */
function stored(storage, name, value) {
  try {
    return value == null ? window[storage].getItem(name) : window[storage].setItem(name, value);
  } catch {
    return null;
  }
}

function setUpTheme() {
  const toggle = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const use = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    fill(toggle, dark ? "Light" : "Dark").setAttribute("aria-label", `Switch to ${dark ? "light" : "dark"} colours`);
  };
  toggle.addEventListener("click", () => use(!document.documentElement.classList.contains("dark")));
  system.addEventListener("change", () => use(system.matches));
  use(system.matches);
}

function setUpAccount({ identity, bank, banks, signOut }) {
  const labels = new Map(Object.entries(banks).map(([kind, owner]) => [kind, `${kind}: ${owner}`]));
  // The tab stays; its note belongs to the other bank.
  const choose = (kind) => location.assign(`?bank=${kind}#${address.view}`);
  const complain = (error) => tell(error.message, { failed: true });
  const leave = () => source.send(signOut, { method: "POST" }).then(() => location.reload(), complain);
  const menu = chooser("Bank", labels.keys(), bank, choose, labels);
  fill(byId("account"), menu, button(`Sign out ${identity}`, leave));
}

function drawHeader({ name, zone }) {
  const shown = page.account ? page.account.banks[page.account.bank] : name;
  document.title = `${shown} · MemKraft`;
  patch(byId("name"), shown);
  const age = source.isLive ? "live, times in" : `as of ${isoMinute(page.built)}`;
  patch(byId("built"), `${age} ${zone}`);
}
