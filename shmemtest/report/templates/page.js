
// Lists the cases that fit the filters. A click on a cell of a grid sets those filters.
const { texts, rows } = JSON.parse(document.getElementById("results").textContent);
const FIELDS = ["status", "setup", "chapter", "tester", "level", "routines", "message", "rerun"];
const PAGE = 200;
const cases = rows.map(([id, ...places]) => {
  const fields = Object.fromEntries(FIELDS.map((name, at) => [name, texts[places[at]]]));
  return { id, ...fields, words: `${id} ${fields.routines} ${fields.message}`.toLowerCase() };
});
const search = document.getElementById("search");
const menus = [...document.querySelectorAll("#cases select")];
const body = document.querySelector("#cases tbody");
const more = document.getElementById("more");
let found = cases;

function add(parent, tag, text, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function showMore() {
  for (const each of found.slice(body.rows.length, body.rows.length + PAGE)) {
    const row = body.insertRow();
    add(add(row, "td", ""), "span", each.status, `badge ${each.status}`);
    const cell = add(row, "td", "");
    add(cell, "code", each.id);
    if (menus.some((menu) => menu.name === "setup")) add(cell, "small", each.setup);
    if (each.message) add(cell, "div", each.message);
    if (each.rerun) add(add(cell, "div", ""), "code", each.rerun, "command");
  }
  more.hidden = body.rows.length === found.length;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const chosen = menus.filter((menu) => menu.value);
  found = cases.filter(
    (each) =>
      chosen.every((menu) => each[menu.name] === menu.value) &&
      words.every((word) => each.words.includes(word)),
  );
  const count = (list) => list.length.toLocaleString("en");
  document.getElementById("count").textContent = `${count(found)} of ${count(cases)} cases`;
  body.replaceChildren();
  showMore();
}

for (const menu of menus) {
  const values = [...new Set(cases.map((each) => each[menu.name]))];
  for (const value of menu.name === "status" ? values : values.sort()) menu.add(new Option(value, value));
  menu.addEventListener("change", filter);
}
search.addEventListener("input", filter);
more.addEventListener("click", showMore);
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href="#cases"]');
  if (!link) return;
  for (const menu of menus) menu.value = link.dataset[menu.name] ?? "";
  search.value = "";
  filter();
});
filter();
