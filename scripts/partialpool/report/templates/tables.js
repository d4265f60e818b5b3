"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

// The first number in a cell, nudged by "<" or ">", or NaN.
function numberIn(text) {
  const plain = text.replaceAll(",", "").replaceAll("−", "-").replace("∞", "Infinity");
  const nudge = { "<": 1 - 1e-9, ">": 1 + 1e-9 }[plain[0]];
  return nudge ? nudge * parseFloat(plain.slice(1)) : parseFloat(plain);
}

// Without accents, capitals, apostrophes or quotes, and with spaces for other punctuation.
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f'‘’‛ʼ`´′"“”„.]/g, "")
  .replace(/[\p{P}\s]+/gu, " ").toLowerCase().trim();

for (const holder of document.querySelectorAll(".searchable")) {
  const body = holder.querySelector("tbody");
  const rows = [...body.rows];
  const headings = [...holder.querySelectorAll("th")];

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.firstChild.childNodes);
    heading.firstChild.append(button);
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
    [...row.querySelectorAll(".text")].map((cell) => folded(cell.textContent)).join("\n"));
  const search = holder.querySelector("input");
  const filter = () => {
    // The whole phrase if some row has it, and otherwise its words, from any columns.
    const phrase = folded(search.value);
    const wanted = words.some((own) => own.includes(phrase)) ? [phrase] : phrase.split(" ");
    rows.forEach((row, place) => { row.hidden = !wanted.every((word) => words[place].includes(word)); });
    const shown = rows.filter((row) => !row.hidden).length;
    const count = `${shown} of ${rows.length} rows`;
    holder.querySelector("output").value = count;
    holder.querySelector(".searched").textContent =
      shown < rows.length ? `Only the ${count} that match “${search.value.trim()}” are printed.` : "";
  };
  search.addEventListener("input", filter);
  filter();
  holder.querySelector(".controls").hidden = false;
}

addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => { details.open = true; });
});
