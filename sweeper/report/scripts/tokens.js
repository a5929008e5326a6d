// This script splits a condition into tokens, and says where a number seems to lack its unit.
//
// It keeps the rules of analysis/table/conditions.py, which reads the same conditions for `--where`.
"use strict";

const QUOTED_PATTERN = /'[^']*'|"[^"]*"/u;
const WORD_PATTERN = /[\p{L}_][\p{L}\d_]*(?:\.[\p{L}\d_]+)*/u;
const NUMBER_PATTERN = /0[xX][\da-fA-F]+|(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/u;
const SIGN_PATTERN = /\*\*|\/\/|<<|>>|[<>!=]=|[-+*\/%<>=&|()\[\],]/u;
const TOKEN_PATTERN = new RegExp(
  `^(?<space>\\s*)(?:(?<quoted>${QUOTED_PATTERN.source})|(?<word>${WORD_PATTERN.source})|` +
    `(?<number>${NUMBER_PATTERN.source})|${SIGN_PATTERN.source})`,
  "u",
);
// After a number, % is a unit unless an operand follows it, which makes it the remainder.
const UNIT_PATTERN = /^(?<space> ?)(?<unit>%(?! ?[\w(])|%(?= (?:and|or|if|else) )|\p{L}+(?:\/s\b)?(?![\p{L}\d_.]))/u;
// A whole condition such as name=gemm<4> may leave its text without quotes.
const UNQUOTED_EQUALITY_PATTERN = /^\s*(?<name>[\p{L}\d_.]+)\s*(?<sign>!=|==?)\s*(?<value>[^=\s'"][^\s'"]*)\s*$/u;
const COMPARISON_SIGNS = ["<", "<=", ">", ">=", "==", "!="];
const ARITHMETIC_SIGNS = ["+", "-", "*", "**", "/", "//", "%", "<<", ">>", "&", "|"];
const KEYWORDS = ["and", "or", "not", "in", "if", "else"];

// Return the tokens of a condition. Each has its `text`; a name has `word` too, and a literal has its `value`.
// A bare word gets its quotes, and conditions that stand side by side get an `and`.
function tokensOf(source, columns) {
  const tokens = [];
  for (const token of tokensAsTyped(withTextQuoted(source, columns), columns)) {
    const isColumn = columns.has(token.word);
    const isComparedWithText =
      COMPARISON_SIGNS.includes(tokens.at(-1)?.text) && columns.get(tokens.at(-2)?.word)?.isText;
    if (token.word && !isColumn && isComparedWithText) tokens.push({ text: `'${token.word}'`, value: token.word });
    else if (isColumn && token.space && endsOperand(tokens.at(-1))) tokens.push({ text: "and", word: "and" }, token);
    else tokens.push(token);
  }
  for (const clause of clausesOf(tokens)) applyUnits(clause, columns);
  return tokens;
}

function withTextQuoted(source, columns) {
  const match = source.match(UNQUOTED_EQUALITY_PATTERN);
  if (!match) return source;
  const { name, sign, value } = match.groups;
  return columns.get(name)?.isText && !columns.has(value) ? `${name} ${sign} "${value}"` : source;
}

function tokensAsTyped(source, columns) {
  const tokens = [];
  let rest = source;
  while (rest.trim()) {
    const match = rest.match(TOKEN_PATTERN);
    if (!match) throw new SyntaxError(`'${rest.trim()}' cannot be read.`);
    rest = rest.slice(match[0].length);

    const { space, quoted, word, number } = match.groups;
    const text = match[0].trim();
    const token = { text: text === "=" ? "==" : text, space, word };
    if (quoted) token.value = quoted.slice(1, -1);
    if (number) {
      const unit = unitAtStartOf(rest, columns);
      token.value = Number(number.replaceAll("_", ""));
      token.unit = unit.trim();
      rest = rest.slice(unit.length);
    }
    tokens.push(token);
  }
  return tokens;
}

// Return the unit that follows a number, with any space before it, or "" if none does.
function unitAtStartOf(text, columns) {
  const match = text.match(UNIT_PATTERN);
  if (!match) return "";
  const { space, unit } = match.groups;
  // In "n=4 s=2", the s is a column and not seconds.
  if (space && columns.has(unit) && /^ *[<>!=]/.test(text.slice(match[0].length))) return "";
  if (Object.hasOwn(DATA.filter.units, unit)) return match[0];
  if (space) return ""; // it is the next word, such as "and"
  throw new SyntaxError(`'${unit}' is not a unit.`);
}

function endsOperand(token) {
  if (!token) return false;
  if (token.word) return !KEYWORDS.includes(token.word);
  return token.value !== undefined || token.text === ")" || token.text === "]";
}

// Return the tokens in groups, with a new one at each `and` and `or`.
function clausesOf(tokens) {
  const clauses = [[]];
  for (const token of tokens) {
    if (token.text === "and" || token.text === "or") clauses.push([]);
    clauses.at(-1).push(token);
  }
  return clauses;
}

// Put a clause's numbers in base units. 50% is 0.5 for a ratio, and 50 for a column that is in percent.
function applyUnits(clause, columns) {
  const isInPercent = clause.some((token) => columns.get(token.word)?.unit === "%");
  for (const token of clause.filter(({ unit }) => unit)) {
    const factor = token.unit === "%" && !isInPercent ? 0.01 : DATA.filter.units[token.unit];
    // The rounding undoes the error of the multiplication, so that 60ns equals a stored 6e-8.
    token.value = Number((token.value * factor).toPrecision(15));
  }
}

// Return a sentence on each number with no unit that seems to be meant in the unit which the table shows.
// A fraction above 1 is always suspect. Other numbers are so only if the condition has found no rows.
function unitHints(source, columns, foundRows) {
  const hints = [];
  for (const [{ word: name }, { text, value }] of comparedWithBareNumbers(tokensOf(source, columns), columns)) {
    const { unit, shownUnit, shownFactor, valueAt } = columns.get(name);
    if (shownFactor === 1) continue;
    const isBeyond = (cell) => cell === null || (shownFactor < 1 ? value > cell : value > 0 && value < cell);
    if (!ROWS.map(valueAt).every(isBeyond)) continue;
    if (unit === "ratio" && value > 1) {
      const percentage = Number((100 * value).toPrecision(15));
      hints.push(`${name} is a fraction, so ${text} means ${percentage}%. Did you mean ${text}%?`);
    } else if (unit !== "ratio" && !foundRows) {
      hints.push(`With no unit, ${name} is compared with ${text} ${unit}. Did you mean ${text} ${shownUnit}?`);
    }
  }
  return hints;
}

// Return the token of each column that is compared directly with a number which has no unit, and that number's.
function comparedWithBareNumbers(tokens, columns) {
  const pairs = [];
  for (const [position, sign] of tokens.entries()) {
    const isInArithmetic = [-2, 2].some((offset) => ARITHMETIC_SIGNS.includes(tokens[position + offset]?.text));
    if (!COMPARISON_SIGNS.includes(sign.text) || isInArithmetic) continue;
    const left = tokens[position - 1];
    const right = tokens[position + 1];
    pairs.push([left, right], [right, left]);
  }
  return pairs.filter(([column, number]) => columns.has(column?.word) && number?.unit === "");
}
