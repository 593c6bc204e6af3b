// Searches the names of functions, and shortens them.

/**
 * The indexes of the texts that hold a query, in any letter case. Names are full of brackets and stars, so the query
 * is a regular expression only if no text holds it as it stands.
 * @param {string} query
 * @param {string[]} texts
 */
export function search(query, texts) {
  /** @param {(text: string) => boolean} matches */
  const matching = (matches) => [...texts.keys()].filter((index) => matches(texts[index]));
  const lower = query.toLowerCase();
  const found = matching((text) => text.toLowerCase().includes(lower));
  if (found.length) return found;
  try {
    const pattern = new RegExp(query, "i");
    return matching((text) => pattern.test(text));
  } catch {
    return [];
  }
}

const OPERATOR_OR_BRACKET = /operator\s?(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\))|->|[<>()]/g;

/**
 * Replaces what is inside each outermost pair of brackets. Rust's leading `<Type as Trait>` is a name, and stays.
 * @param {string} name
 * @param {"<>" | "()"} brackets
 */
function emptied(name, [open, close]) {
  let result = "";
  let from = 0;
  let depth = 0;
  for (const { 0: token, index } of name.matchAll(OPERATOR_OR_BRACKET)) {
    const isName = depth === 0 && (index === 0 || /[.:]/.test(name[index - 1]));
    if (token === open && !isName && depth++ === 0) {
      result += `${name.slice(from, index + 1)}…`;
      from = name.length;
    } else if (token === close && depth > 0 && --depth === 0) {
      from = index;
    }
  }
  return result + name.slice(from);
}

/**
 * Ever shorter forms of a name. Arguments go first and then the outer scopes, so the function's own name lasts longest.
 * @param {string} name
 */
function shorterForms(name) {
  const python = name.match(/^py::(.*?):[/<]/);
  if (python) return [name, python[1]];
  const bare = emptied(emptied(name, "<>"), "()");
  const forms = [name, emptied(name, "<>"), bare];
  // What follows in brackets is an origin or parameters. A dot in a C function's name starts a suffix such as ".cold".
  const scoped = bare.replace(/(?<!operator) ?\(…\).*$/, "");
  const separators = scoped.includes("::") ? /::/g : /\/|\.(?!cold|isra|part|constprop|lto_priv|llvm|so\b|\d)/g;
  if (name.startsWith("[")) return forms;
  for (const { 0: separator, index } of scoped.matchAll(separators)) {
    forms.push(`…${separator}${scoped.slice(index + separator.length)}`);
  }
  const own = forms.length > 3 ? forms[forms.length - 1].replace(/^…(::|[./])/, "") : scoped;
  return [...forms, own, own.replaceAll("<…>", "")];
}

/** @type {Map<string, string[]>} */
const formsByName = new Map();

/**
 * @param {string} name
 * @param {number} room In letters.
 */
export function shorten(name, room) {
  if (name.length <= room) return name;
  const forms = formsByName.get(name) ?? shorterForms(name);
  formsByName.set(name, forms);
  return forms.find((form) => form.length <= room) ?? `${forms[forms.length - 1].slice(0, room - 1)}…`;
}
