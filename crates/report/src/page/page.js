"use strict";

// The time slider of the map.
function film(figure) {
  const stops = JSON.parse(figure.dataset.film);
  const [play, slider, clock, whole] = ["play", "time", "clock", "whole"].map((id) => document.getElementById(id));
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
    for (const path of figure.querySelectorAll("[data-body]")) {
      path.setAttribute("d", stop.runs[chosen?.value]?.[path.dataset.body] ?? "");
    }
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
  choices.forEach((choice) => choice.addEventListener("change", () => show(true)));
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
  chart.addEventListener("pointermove", (event) => {
    const at = (100 * (event.clientX - chart.getBoundingClientRect().left)) / chart.clientWidth;
    const gap = (reading) => Math.abs(parseFloat(reading[0]) - at);
    const [x, y, text] = readings.reduce((best, next) => (gap(next) < gap(best) ? next : best));
    dot.setAttribute("cx", x);
    dot.setAttribute("cy", y);
    label.setAttribute("x", x);
    label.setAttribute("text-anchor", at < 30 ? "start" : at > 70 ? "end" : "middle");
    label.textContent = text;
    chart.append(dot, label);
  });
  chart.addEventListener("pointerleave", () => (dot.remove(), label.remove()));
}

document.querySelectorAll("[data-film]").forEach(film);
document.querySelectorAll("[data-readings]").forEach(read);

// Paper cannot be unfolded, and the parameters belong to the record.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details.parameters:not([open])")];
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
