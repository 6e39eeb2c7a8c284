// Comparing names with what people type: in any order, and whatever their accents and punctuation.

const PLAIN_LETTERS = DATA.search.plainLetters;
const UNPLAIN_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");
const IS_ASCII = /^[ -~]*$/;

// Return a name's words in lower case, with only their plain letters and digits.
// So O’Neill, O'Neill and ONeill are one word.
function wordsOf(name) {
  let text = name.toLowerCase();
  if (IS_ASCII.test(text)) {
    text = text.replace(/[^a-z0-9 ,.]/g, ""); // This is far quicker, and most accounts need no more.
  } else {
    text = text.normalize("NFKD").toLowerCase().replace(UNPLAIN_LETTER, letter => PLAIN_LETTERS[letter]);
    text = text.replace(/[^\p{L}\p{N}\s,.]|\u02bc/gu, "");
  }
  return text.split(/[\s,.]+/).filter(Boolean);
}

// People write ø, å, ä, ö and ü as oe, aa, ae, oe and ue, so Odegaard must find Ødegård.
const withoutSpeltAccents = word => word.replace(/([aou])e|(a)a/g, "$1$2");

// Return the text in which typed words are looked for. It has the name run together in both forms,
// and then each of its initials between two spaces.
function searchKey(name, fideId) {
  const words = wordsOf(name);
  const initials = words.filter(word => word.length === 1).join(" ");
  return `${words.join("")}|${words.map(withoutSpeltAccents).join("")}|${fideId ?? ""}| ${initials} `;
}

// Return a test of whether a key has every typed word. Beside a word that it has in full, an initial
// will do, so that Olga Jensen finds Jensen,O.
function matcherFor(typed) {
  const words = wordsOf(typed.replace(/^\s*fide( id)?[ :]*(?=\d)/i, ""));
  const forms = words.map(word => ({ word, short: withoutSpeltAccents(word), initial: ` ${word[0]} ` }));
  return key => {
    const missing = forms.filter(form => !key.includes(form.word) && !key.includes(form.short));
    if (!missing.length) return true;
    return missing.length < forms.length && missing.every(form => key.includes(form.initial));
  };
}

const inAnyOrder = name => wordsOf(name).sort().join(" ");

// Return the one person whom the typed text means among those found, or null if that is in doubt.
function personMeant(typed, found) {
  const asTyped = found.filter(row => [row.player.toLowerCase(), `${row.fide_id}`].includes(typed.toLowerCase()));
  const withTheSameWords = found.filter(row => inAnyOrder(row.player) === inAnyOrder(typed));
  const candidates = [asTyped, withTheSameWords, found].find(rows => rows.length) ?? [];
  // Somebody who plays in two pools has two rows.
  const people = new Set(candidates.map(row => row.fide_id ?? row.player));
  return people.size === 1 ? candidates[0] : null;
}
