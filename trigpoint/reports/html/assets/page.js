// Paper cannot be unfolded, so what a reader would need is opened for printing.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not(.extra):not([open])")];
  for (const each of unfolded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of unfolded) each.open = false;
});
for (const root of document.querySelectorAll(".explorer")) explore(root);
