// Since when something has stood still on the screen. A press that began before a person could see
// what is now under it was aimed at something else.

export class Steadiness {
  #element;
  #since = performance.now();
  #place = "";
  #layout = "";

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
  }

  /** Call it often: it knows only the moves that it has noticed. */
  since() {
    const { top, left, width, height } = this.#element.getBoundingClientRect();
    let scrolled = 0;
    const sizes = [];
    for (let box = this.#element.parentElement; box; box = box.parentElement) {
      scrolled += box.scrollTop;
      sizes.push(box.scrollHeight, box.clientHeight);
    }
    const place = [top, left, width, height].join();
    const layout = [Math.round(top + scrolled), left, width, height, ...sizes].join();
    // What moves while the layout stays is being scrolled, by a person who sees where it goes.
    const jumped = place !== this.#place && layout !== this.#layout;
    if (jumped || document.hidden || !height) this.restart();
    this.#place = place;
    this.#layout = layout;
    return this.#since;
  }

  restart() {
    this.#since = performance.now();
  }
}
