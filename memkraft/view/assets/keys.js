// Telling a shortcut from typing.

const WORD_PAUSE = 400; // letters that come closer together than this are a word
let lastLetterAt = -Infinity;
let isInWord = false;
let waitingShortcut = null;

/** The key of a shortcut, or null while the person types or holds a modifier. Letters work under any input method. */
function shortcut(event) {
  const isTyping = event.target.closest("input:not([type=range]), select, textarea");
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return null;
  const foreign = event.key === "Process" || event.key > "\x7f";
  return foreign && event.code.startsWith("Key") ? event.code[3].toLowerCase() : event.key;
}

function noteLetter({ key, timeStamp }) {
  if (key.length > 1 && key !== "Process") return;
  clearTimeout(waitingShortcut);
  isInWord = timeStamp - lastLetterAt < WORD_PAUSE;
  lastLetterAt = timeStamp;
}

/** People type at a page in the belief that a search box has the keyboard. Act only on a letter that stands alone. */
function unlessTyping(action) {
  if (!isInWord) waitingShortcut = setTimeout(action, WORD_PAUSE);
}
