// The files of a prompt: chosen, pasted or dropped. The browser keeps them until they have been sent.

/** @import { File as Attached } from "lanes.v1" */
import { button, complain } from "./controls.js";
import { h, own, show } from "./dom.js";
import { keepObject, keptObject } from "./storage.js";
import { bytes } from "./words.js";

const LIMIT = 16 * 2 ** 20;

/**
 * @param {HTMLTextAreaElement} prompt
 * @param {string} key
 * @param {() => void} changed
 */
export function attachments(prompt, key, changed) {
  /** @type {(Attached & { size: number })[]} */
  let files = [];
  const list = own("ul", { class: "attachments", "aria-label": "Attachments" });
  const picker = own("input", { type: "file", multiple: true, hidden: true });
  /** All changes wait for the one before, and a prompt for them all. */
  let settled = keptObject(`files ${key}`).then((kept) => kept && set(kept));

  /** @param {typeof files} now */
  function set(now) {
    files = now;
    const items = files.map((file) => {
      const name = file.path.slice(1);
      const drop = () => set(files.filter((other) => other !== file));
      const isPicture = /^image\/(png|jpeg|gif|webp)$/.test(file.mime_type);
      return h(
        "li",
        {},
        isPicture && h("img", { src: `data:${file.mime_type};base64,${file.data}`, alt: "" }),
        h("span", "title", `${name} · ${bytes(file.size)}`),
        button("×", drop, { class: "quiet small", "aria-label": `Remove ${name}` }),
      );
    });
    show(list, ...items);
    changed();
    return keepObject(`files ${key}`, files.length ? files : undefined);
  }

  /** @param {File} file */
  async function read(file) {
    if (files.reduce((sum, each) => sum + each.size, file.size) > LIMIT)
      throw new Error(`${file.name} is not attached: a prompt with its files may hold at most 16 MiB.`);
    const reader = new FileReader();
    await new Promise((resolve, reject) => {
      reader.onload = resolve;
      reader.onerror = () => reject(new Error(`${file.name} is not attached: it cannot be read as a file.`));
      reader.readAsDataURL(file);
    });
    const data = String(reader.result).split(";base64,")[1] ?? "";
    // A browser does not tell where a file is.
    await set([...files, { path: `/${file.name}`, mime_type: file.type, data, size: file.size }]);
  }

  /** @param {FileList | null | undefined} given */
  function add(given) {
    for (const file of [...(given ?? [])]) settled = settled.then(() => read(file)).catch(complain);
    return Boolean(given?.length);
  }

  picker.onchange = () => add(picker.files) && (picker.value = "");
  // Office programs add a picture of the text that was copied.
  prompt.onpaste = ({ clipboardData: pasted }) =>
    !(pasted && !pasted.types.includes("text/rtf") && add(pasted.files));
  prompt.ondrop = (event) => !add(event.dataTransfer?.files);
  prompt.ondragover = (event) => !event.dataTransfer?.types.includes("Files");

  return {
    list,
    picker: [button("Attach", () => picker.click(), "attach"), picker],
    count: () => files.length,
    all: () => settled.then(() => files.map(({ size, ...file }) => file)),
    /** @param {Attached[]} sent */
    drop: (sent) => set(files.filter((file) => !sent.some((each) => each.data === file.data))),
  };
}
