"use strict";

// The time slider of the map.
function film(figure) {
  const stops = JSON.parse(figure.dataset.film);
  const ids = ["play", "time", "clock", "whole", "commentary"];
  const [play, slider, clock, whole, commentary] = ids.map((id) => document.getElementById(id));
  const choices = [...document.querySelectorAll("input[name=run]")];
  let timer = null;

  function show(isTimed) {
    draw(isTimed);
    const run = Number(choices.find((choice) => choice.checked)?.dataset.run);
    if (isTimed) dispatchEvent(new CustomEvent("map-moved", { detail: { run, time: stops[slider.value].at } }));
  }

  function draw(isTimed) {
    const stop = stops[slider.value];
    const chosen = choices.find((choice) => choice.checked);
    figure.classList.toggle("timed", isTimed);
    whole.setAttribute("aria-pressed", !isTimed);
    clock.value = isTimed ? stop.time : "";
    slider.setAttribute("aria-valuetext", stop.time);
    for (const path of figure.querySelectorAll("[data-shade]")) {
      path.setAttribute("d", stop.heat[path.dataset.place][path.dataset.shade]);
    }
    const [shapes, places] = stop.runs[chosen?.value] ?? [[], []];
    figure.querySelectorAll("[data-shape]").forEach((path, index) => path.setAttribute("d", shapes[index] ?? ""));
    figure.querySelectorAll("[data-tag]").forEach((tag, index) => {
      tag.style.visibility = places[index] ? "" : "hidden";
      places[index]?.forEach((share, axis) => tag.setAttribute("xy"[axis], share));
    });
    const sentences = JSON.parse(chosen?.dataset.commentary ?? "[]");
    commentary.textContent = sentences.findLast(([from]) => from <= stop.at + 1e-9)?.[1] ?? "";
    for (const track of figure.querySelectorAll(".track")) {
      track.classList.toggle("chosen", track.dataset.run === chosen?.dataset.run);
    }
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  play.addEventListener("click", () => {
    if (timer !== null) return pause();
    if (slider.value === slider.max) slider.value = 0;
    play.textContent = "Pause";
    show(true);
    timer = setInterval(() => {
      slider.stepUp();
      show(true);
      if (slider.value === slider.max) pause();
    }, Math.min(500, 12000 / stops.length));
  });
  slider.addEventListener("input", () => (pause(), show(true)));
  whole.addEventListener("click", () => (pause(), show(false)));
  // A failed run is shown where it fails. The list may lie far below the map, as it does on a phone.
  for (const choice of choices) {
    choice.addEventListener("click", () => {
      if (choice.dataset.fails && timer === null) {
        slider.value = stops.findIndex((stop) => stop.at >= choice.dataset.fails - 1e-9);
      }
      show(true);
      if (figure.getBoundingClientRect().top < 0) figure.scrollIntoView();
    });
  }
  // A behaviour tree has a slider of its own, with a stop for every tick.
  addEventListener("tree-moved", ({ detail }) => {
    choices.forEach((choice) => (choice.checked = Number(choice.dataset.run) === detail.run));
    slider.value = stops.findLastIndex((stop) => stop.at <= detail.time + 1e-9);
    pause();
    draw(true);
  });
  figure.querySelector(".controls").hidden = false;
  show(false);
}

// Shows the value of a chart that is nearest to the pointer.
function read(chart) {
  const readings = JSON.parse(chart.dataset.readings);
  const [dot, label] = ["circle", "text"].map((name) => document.createElementNS(chart.namespaceURI, name));
  dot.setAttribute("class", "reading");
  dot.setAttribute("r", 4.5);
  label.setAttribute("class", "reading strong haloed");
  label.setAttribute("y", -7);
  const show = (event) => {
    const at = (100 * (event.clientX - chart.getBoundingClientRect().left)) / chart.clientWidth;
    const gap = (reading) => Math.abs(parseFloat(reading[0]) - at);
    const [x, y, text] = readings.reduce((best, next) => (gap(next) < gap(best) ? next : best));
    dot.setAttribute("cx", x);
    dot.setAttribute("cy", y);
    label.setAttribute("x", x);
    label.setAttribute("text-anchor", at < 30 ? "start" : at > 70 ? "end" : "middle");
    label.textContent = text;
    chart.append(dot, label);
  };
  point(chart, show, () => (dot.remove(), label.remove()));
}

// Shows the coordinates of the place on a map at which the pointer is, with as many digits as tell two pixels apart.
function locate(map) {
  const [left, bottom, right, top] = map.dataset.area.split(" ").map(Number);
  const [mark, cross, label] = ["svg", "path", "text"].map((name) => document.createElementNS(map.namespaceURI, name));
  mark.setAttribute("class", "pointer");
  cross.setAttribute("d", "M-6 0h12M0 -6v12");
  label.setAttribute("class", "strong haloed");
  mark.append(cross, label);
  const show = (event) => {
    const box = map.getBoundingClientRect();
    const [across, down] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    if (Math.min(across, down) < 0 || Math.max(across, down) > 1) return mark.remove();
    const digits = Math.max(0, Math.ceil(-Math.log10((right - left) / box.width)));
    const place = [left + across * (right - left), top - down * (top - bottom)];
    label.textContent = `(${place.map((length) => Number(length.toFixed(digits)).toFixed(digits)).join(", ")}) m`;
    label.setAttribute("text-anchor", across < 0.25 ? "start" : across > 0.75 ? "end" : "middle");
    label.setAttribute("y", event.pointerType === "touch" ? -28 : -14);
    mark.setAttribute("x", `${100 * across}%`);
    mark.setAttribute("y", `${100 * down}%`);
    map.append(mark);
  };
  point(map, show, () => mark.remove());
  document.getElementById("pointing").hidden = false;
}

// A finger leaves as soon as it is lifted, so what it has pointed at stays until the next touch elsewhere.
function point(element, show, hide) {
  element.addEventListener("pointermove", show);
  element.addEventListener("pointerdown", show);
  element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  addEventListener("pointerdown", (event) => element.contains(event.target) || hide(), true);
}

document.querySelectorAll("[data-film]").forEach(film);
document.querySelectorAll("[data-readings]").forEach(read);
document.querySelectorAll("[data-area]").forEach(locate);

// Paper cannot be unfolded, and the parameters belong to the record.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details.parameters:not([open])")];
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
