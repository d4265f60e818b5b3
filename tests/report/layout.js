// What a reader could not read on the page as it is now laid out. Tables may scroll sideways on a
// phone, and `tallest` is the height of a sheet of paper.
const [canScroll, smallest, tallest] = arguments;
const faults = [];
const page = document.documentElement.clientWidth;
const isShown = (element) => element.getClientRects().length > 0;

if (document.documentElement.scrollWidth > page) faults.push("the page scrolls sideways");

const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const { parentElement, data } = walker.currentNode;
  if (!data.trim() || !isShown(parentElement)) continue;
  const size = parseFloat(getComputedStyle(parentElement).fontSize);
  if (size < smallest) faults.push(`text of ${size} px: ${data.slice(0, 30)}`);
}

for (const image of document.images) {
  const name = image.closest("figure").id;
  const markup = atob(image.currentSrc.split(",")[1]);
  const points = parseFloat(markup.match(/viewBox="0 0 ([\d.]+)/)[1]);
  const sizes = [...markup.matchAll(/font(?:-size)?: (?:\d+ )?([\d.]+)px/g)].map((found) => +found[1]);
  const { left, right, width, height } = image.getBoundingClientRect();
  const size = Math.min(...sizes) * width / points;
  if (!sizes.length || size < smallest) faults.push(`${name} has text of ${size} px`);
  if (left < -0.5 || right > page + 0.5 || height > tallest) faults.push(`${name} is cut off`);
}

for (const holder of document.querySelectorAll(".scroll")) {
  const table = holder.querySelector("table");
  const name = `the table of ${table.rows[0].textContent.replace(/\s+/g, " ").slice(0, 60)}`;
  const frame = holder.getBoundingClientRect();
  if (table.getBoundingClientRect().width <= frame.width + 1) continue;
  if (!canScroll) faults.push(`${name} is cut off`);
  holder.scrollLeft = holder.scrollWidth;
  const cells = [...table.rows[1].cells].map((cell) => cell.getBoundingClientRect());
  const labels = cells.slice(0, table.classList.contains("two-labels") ? 2 : 1);
  if (labels.some((cell) => cell.left < frame.left - 1)) faults.push(`${name} loses its labels`);
  const room = frame.right - labels.at(-1).right + 1;
  if (cells.slice(labels.length).some((cell) => cell.width > room)) {
    faults.push(`${name} has a column that its labels always hide part of`);
  }
  holder.scrollLeft = 0;
}
return faults;
