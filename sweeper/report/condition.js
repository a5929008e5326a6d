// Reads the conditions that `show --where` takes. A value that is missing is null, and makes a condition false.
"use strict";

const TOKEN = /\s*(?:('[^']*'|"[^"]*")|([\p{L}_][\p{L}\d_]*)|((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(\*\*|\/\/|<<|>>|[<>!=]=|[-+*\/%<>=&|()\[\],]))/uy;
const UNIT = / ?(%(?! ?[\w(])|%(?= (?:and|or) )|[\p{L}]+(?:\/s\b)?)/uy;
const COMPARE = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "==": (a, b) => a == b, "=": (a, b) => a == b, "!=": (a, b) => a != b };
// From the loosest to the tightest.
const ARITHMETIC = [
  { "|": (a, b) => a | b },
  { "&": (a, b) => a & b },
  { "<<": (a, b) => a * 2 ** b, ">>": (a, b) => Math.floor(a / 2 ** b) },
  { "+": (a, b) => a + b, "-": (a, b) => a - b },
  { "*": (a, b) => a * b, "/": (a, b) => a / b, "//": (a, b) => Math.floor(a / b), "%": (a, b) => a - b * Math.floor(a / b) },
];
const toEven = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));
const FUNCTIONS = { abs: Math.abs, ceil: Math.ceil, floor: Math.floor, int: Math.trunc, round: toEven, sqrt: Math.sqrt, log2: Math.log2, log: Math.log, min: Math.min, max: Math.max };

function tokensOf(source, isPercent) {
  const tokens = [];
  for (let at = 0; source.slice(at).trim(); ) {
    TOKEN.lastIndex = at;
    const [whole, quoted, word, number] = TOKEN.exec(source) ?? [];
    if (!whole) throw new SyntaxError(`'${source.slice(at).trim()}' cannot be read.`);
    UNIT.lastIndex = at += whole.length;
    const unit = number && UNIT.exec(source);
    let value = quoted ? quoted.slice(1, -1) : number && Number(number);
    if (unit && Object.hasOwn(D.units, unit[1])) {
      value = Number((value * (unit[1] === "%" && !isPercent ? 0.01 : D.units[unit[1]])).toPrecision(15));
      at += unit[0].length;
    } else if (unit && unit[0][0] !== " ") throw new SyntaxError(`'${unit[1]}' is not a unit.`);
    tokens.push({ text: whole.trim(), word, value });
  }
  return tokens;
}

// `columns` maps each name to { isText, percent, at(row) }. Returns a test of a row, or throws a SyntaxError.
function parseCondition(source, columns) {
  const simple = source.match(/^\s*(\w+)\s*(!=|==?)\s*([^=\s'"][^\s'"]*)\s*$/);
  if (simple && columns.get(simple[1])?.isText && !columns.has(simple[3])) source = `${simple[1]} ${simple[2]} "${simple[3]}"`;
  const tokens = tokensOf(source, (source.match(/\w+/g) ?? []).some((word) => columns.get(word)?.percent));
  const next = () => tokens[0]?.text;
  const take = (...texts) => texts.includes(next()) && tokens.shift().text;
  const fail = (problem) => {
    throw new SyntaxError(problem);
  };
  const expect = (text) => take(text) || fail(`'${text}' is missing.`);
  const constant = (value) => ({ isText: typeof value === "string", at: () => value });
  const numeric = (term) => (term.isText ? fail("Text can only be compared with text.") : term);
  const applied = (operation, ...terms) => ({
    at: (row) => {
      const values = terms.map((term) => term.at(row));
      const result = values.includes(null) ? NaN : operation(...values);
      return Number.isFinite(Number(result)) ? result : null;
    },
  });
  const compared = (operation, a, b) => (Boolean(a.isText) === Boolean(b.isText) ? applied(operation, a, b) : fail("Text can only be compared with text in quotes."));
  const joined = (every, a, b) => ({ at: (row) => ((first) => (first === null || Boolean(first) !== every ? first : b.at(row)))(a.at(row)) });
  const listed = (close) => {
    const terms = [];
    while (!take(close)) {
      terms.push(choice());
      if (next() !== close) expect(",");
    }
    return terms;
  };

  function atom() {
    const token = tokens.shift() ?? fail("The condition is unfinished.");
    if (token.value !== undefined) return constant(token.value);
    if (token.text === "(") return [choice(), expect(")")][0];
    if (!token.word) fail(`'${token.text}' is out of place.`);
    if (take("(")) return applied(Object.hasOwn(FUNCTIONS, token.word) ? FUNCTIONS[token.word] : fail(`'${token.word}' is not a function.`), ...listed(")").map(numeric));
    if (/^(true|false)$/i.test(token.word)) return constant(token.word.toLowerCase() === "true");
    return columns.get(token.word) ?? fail(`'${token.word}' is not a column. The columns are ${[...columns.keys()].slice(0, 40).join(", ")}.`);
  }
  function signed() {
    const sign = take("-", "+");
    if (sign) return applied((value) => (sign === "-" ? -value : value), numeric(signed()));
    const base = atom();
    return take("**") ? applied(Math.pow, numeric(base), numeric(signed())) : base;
  }
  function arithmetic(level = 0) {
    if (level === ARITHMETIC.length) return signed();
    let left = arithmetic(level + 1);
    for (let sign; (sign = take(...Object.keys(ARITHMETIC[level]))); ) left = applied(ARITHMETIC[level][sign], numeric(left), numeric(arithmetic(level + 1)));
    return left;
  }
  function comparison() {
    if (take("not")) return applied((value) => !value, numeric(comparison()));
    let left = arithmetic();
    const absent = tokens[1]?.text === "in" && take("not");
    if (take("in")) {
      const found = listed(take("(") ? ")" : expect("[") && "]").map((item) => compared(COMPARE["=="], left, item));
      return applied((...each) => each.some(Boolean) !== Boolean(absent), ...found);
    }
    let all = null;
    for (let sign; (sign = take(...Object.keys(COMPARE))); ) {
      const right = left.isText && tokens[0]?.word && !columns.has(next()) ? constant(tokens.shift().word) : arithmetic();
      const link = compared(COMPARE[sign], left, right);
      [all, left] = [all ? joined(true, all, link) : link, right];
    }
    return all ?? left;
  }
  function every() {
    let left = comparison();
    while (take("and") || columns.has(next())) left = joined(true, numeric(left), numeric(comparison()));
    return left;
  }
  function some() {
    let left = every();
    while (take("or")) left = joined(false, numeric(left), numeric(every()));
    return left;
  }
  function choice() {
    const yes = some();
    if (!take("if")) return yes;
    const [test, , no] = [some(), expect("else"), choice()];
    return { isText: yes.isText, at: (row) => (test.at(row) === null ? null : (test.at(row) ? yes : no).at(row)) };
  }

  const whole = choice();
  if (tokens.length) fail(`'${next()}' is out of place.`);
  if (whole.isText) fail("That is text, not a condition.");
  return (row) => Boolean(whole.at(row));
}
