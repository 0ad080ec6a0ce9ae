"use strict";

// Marks the statuses of a behaviour tree's nodes in one run, and keeps in step with the map's slider.
function followTree(figure) {
  const { tick, runs } = JSON.parse(figure.dataset.tree);
  const [box, choice, slider, clock] = [".nodes", "select", "input", "output"].map((it) => figure.querySelector(it));
  const rows = [...box.querySelectorAll("tbody tr")];
  const depth = (row) => Number(row?.dataset.depth ?? -1);
  const nodes = rows.map((row) => row.querySelector(".node"));

  // A click on a node folds away what is below it.
  function fold(node) {
    node.setAttribute("aria-expanded", node.getAttribute("aria-expanded") === "false");
    let folded = Infinity;
    rows.forEach((row, index) => {
      const isConcealed = depth(row) > folded;
      row.classList.toggle("concealed", isConcealed);
      if (!isConcealed) folded = nodes[index].getAttribute("aria-expanded") === "false" ? depth(row) : Infinity;
    });
  }
  for (const node of nodes.filter((_, index) => depth(rows[index + 1]) > depth(rows[index]))) {
    Object.assign(node, { role: "button", tabIndex: 0, ariaExpanded: true, title: "Fold or unfold" });
    node.addEventListener("click", () => fold(node));
    node.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      fold(node);
    });
  }
  if (runs.length === 0) return;

  // Names each path from the root to a running node that has no running child. A later path leaves out the
  // nodes that it shares with the one before, except for the last of those.
  function describe(statuses) {
    const [paths, path] = [[], []];
    const running = rows.flatMap((_, index) => (statuses[index] === "running" ? [index] : []));
    let fork = 0;
    running.forEach((index, place) => {
      path.length = depth(rows[index]);
      path.push(nodes[index].querySelector(".label").textContent);
      const next = depth(rows[running[place + 1]]);
      if (next > depth(rows[index])) return;
      paths.push((fork > 0 ? "… " : "") + path.slice(fork).join(" › "));
      fork = next - 1;
    });
    const ended = statuses[0] === "halted" ? "been halted, or has thrown an exception" : statuses[0];
    if (paths.length > 0) return `Running: ${paths.join("; ")}`;
    return statuses[0] ? `The tree has ${statuses[0] === "skipped" ? "been skipped" : ended}.` : "The tree has not begun.";
  }

  function show(now) {
    const run = runs[choice.selectedIndex];
    slider.max = run.last;
    slider.value = now = Math.min(now, run.last);
    clock.value = `${Number((now * tick).toPrecision(10))}\u00a0s`;
    slider.setAttribute("aria-valuetext", clock.value);
    const statuses = [];
    for (const [at, node, status] of run.changes) if (at <= now) statuses[node] = status;
    rows.forEach((row, index) => {
      if (!statuses[index]) delete row.dataset.status;
      else if (row.dataset.status !== statuses[index]) row.dataset.status = statuses[index];
    });
    document.querySelectorAll(".path").forEach((line) => (line.textContent = describe(statuses)));

    // Only the box scrolls, and only if the node that matters is out of sight.
    const isShown = (index) => !rows[index].classList.contains("concealed");
    const latest = run.changes.findLast(([at, node]) => at <= now && isShown(node))?.[1];
    const running = statuses.findLastIndex((status, index) => status === "running" && isShown(index));
    const row = rows[running >= 0 ? running : latest];
    if (!row) return;
    const top = row.getBoundingClientRect().top - box.getBoundingClientRect().top;
    if (top < 40 || top + row.offsetHeight > box.clientHeight) box.scrollTop += top - box.clientHeight / 2;
  }

  function move(now) {
    show(now);
    const detail = { run: runs[choice.selectedIndex].run, time: slider.value * tick };
    dispatchEvent(new CustomEvent("tree-moved", { detail }));
  }

  // The buttons go from one tick in which some status changes to the next.
  const ticks = () => runs[choice.selectedIndex].changes.map((change) => change[0]);
  const [earlier, later] = [".earlier", ".later"].map((it) => figure.querySelector(it));
  earlier.addEventListener("click", () => move(ticks().findLast((at) => at < slider.value) ?? 0));
  later.addEventListener("click", () => move(ticks().find((at) => at > slider.value) ?? Infinity));
  slider.addEventListener("input", () => move(Number(slider.value)));
  choice.addEventListener("change", () => move(Number(slider.value)));
  addEventListener("map-moved", ({ detail }) => {
    choice.selectedIndex = Math.max(0, runs.findIndex((own) => own.run === detail.run));
    show(Math.round(detail.time / tick));
  });
  figure.querySelector(".follow").hidden = false;
  show(0);
}

followTree(document.getElementById("nodes"));
