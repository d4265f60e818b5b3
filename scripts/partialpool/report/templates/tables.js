"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

// The first number in a cell, nudged by "<" or ">", or NaN.
function numberIn(text) {
  const plain = text.replaceAll(",", "").replaceAll("−", "-").replace("∞", "Infinity");
  const nudge = { "<": 1 - 1e-9, ">": 1 + 1e-9 }[plain[0]];
  return nudge ? nudge * parseFloat(plain.slice(1)) : parseFloat(plain);
}

const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

for (const holder of document.querySelectorAll(".searchable")) {
  const body = holder.querySelector("tbody");
  const rows = [...body.rows];
  const headings = [...holder.querySelectorAll("th")];

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const isText = heading.classList.contains("text");
      const keyed = rows.map((row) => {
        const text = row.cells[column].textContent;
        const key = isText ? text : numberIn(text);
        return { row, key, empty: key === "" || Number.isNaN(key) };
      });
      const compare = isText ? collator.compare : (a, b) => (a > b) - (a < b);
      keyed.sort((a, b) => a.empty - b.empty || sign * compare(a.key, b.key));
      body.replaceChildren();
      body.append(...keyed.map((item) => item.row));
    });
  });

  const words = rows.map((row) =>
    folded([...row.querySelectorAll(".text")].map((cell) => cell.textContent).join("\n")));
  const search = holder.querySelector("input");
  const filter = () => {
    const wanted = folded(search.value.trim());
    rows.forEach((row, place) => { row.hidden = !words[place].includes(wanted); });
    const shown = rows.filter((row) => !row.hidden).length;
    holder.querySelector("output").value = `${shown} of ${rows.length} rows`;
  };
  search.addEventListener("input", filter);
  filter();
  holder.querySelector(".controls").hidden = false;
}

addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => { details.open = true; });
});
