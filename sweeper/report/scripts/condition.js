// This script reads the conditions that `show --where` takes, which are written as in Python.
//
// It turns a condition into terms. A term has `valueAt(row)`, and `isText` if that gives text. A column of the table is
// a term too. A value that is missing is null, and makes a condition false.
"use strict";

const MOST_NAMED_COLUMNS = 40; // in a message

// Equality is loose, so that true equals 1 as it does in Python.
const COMPARISONS = {
  "<": (left, right) => left < right,
  "<=": (left, right) => left <= right,
  ">": (left, right) => left > right,
  ">=": (left, right) => left >= right,
  "==": (left, right) => left == right,
  "!=": (left, right) => left != right,
};
// Each level binds more tightly than the one before it.
const ARITHMETIC_LEVELS = [
  { "|": onWholeNumbers((left, right) => left | right) },
  { "&": onWholeNumbers((left, right) => left & right) },
  { "<<": (left, right) => left * 2 ** right, ">>": (left, right) => Math.floor(left / 2 ** right) },
  { "+": (left, right) => left + right, "-": (left, right) => left - right },
  {
    "*": (left, right) => left * right,
    "/": (left, right) => left / right,
    "//": (left, right) => Math.floor(left / right),
    "%": (left, right) => left - right * Math.floor(left / right),
  },
];
const FUNCTIONS = {
  abs: Math.abs,
  ceil: Math.ceil,
  floor: Math.floor,
  int: Math.trunc,
  round: roundHalfToEven,
  sqrt: Math.sqrt,
  log2: Math.log2,
  log: Math.log,
  min: Math.min,
  max: Math.max,
};

// Return an operation on bits that is not limited to JavaScript's 32, and has no result for fractions.
function onWholeNumbers(operation) {
  return (...operands) => {
    const areWhole = operands.every((operand) => Number.isInteger(Number(operand)));
    return areWhole ? Number(operation(...operands.map(BigInt))) : NaN;
  };
}

function roundHalfToEven(value) {
  const isHalfway = Math.abs(value % 1) === 0.5;
  return isHalfway ? 2 * Math.round(value / 2) : Math.round(value);
}

// Return a test of a row, or throw a SyntaxError whose message is for the user. `columns` maps names to columns.
function parseCondition(source, columns) {
  const condition = new ConditionParser(tokensOf(source, columns), columns).parseAll();
  return (row) => Boolean(condition.valueAt(row));
}

function constantTerm(value) {
  return { isText: typeof value === "string", valueAt: () => value };
}

// Return a term that applies a function to others. It is null where any of them is, or where the result is not finite.
function appliedTerm(operation, ...operands) {
  const evaluate = (row) => {
    const values = operands.map((operand) => operand.valueAt(row));
    if (values.includes(null)) return null;
    const result = operation(...values);
    return Number.isFinite(Number(result)) ? result : null;
  };
  return { valueAt: evaluate };
}

function comparisonTerm(sign, left, right) {
  if (Boolean(left.isText) !== Boolean(right.isText)) {
    throw new SyntaxError("Text can only be compared with text in quotes.");
  }
  return appliedTerm(COMPARISONS[sign], left, right);
}

function truthOf(value) {
  return value === null ? null : Boolean(value);
}

function andTerm(left, right) {
  const evaluate = (row) => {
    const first = left.valueAt(row);
    return truthOf(first ? right.valueAt(row) : first);
  };
  return { valueAt: evaluate };
}

function orTerm(left, right) {
  const evaluate = (row) => {
    const first = left.valueAt(row);
    return truthOf(first === null || first ? first : right.valueAt(row));
  };
  return { valueAt: evaluate };
}

function conditionalTerm(test, ifTrue, ifFalse) {
  const evaluate = (row) => {
    const holds = test.valueAt(row);
    if (holds === null) return null;
    return holds ? ifTrue.valueAt(row) : ifFalse.valueAt(row);
  };
  return { isText: ifTrue.isText, valueAt: evaluate };
}

// Return a term as it is, after checking that it is not text.
function asNumber(term) {
  if (term.isText) throw new SyntaxError("Text can only be compared with text.");
  return term;
}

// This parser works by recursive descent. Its `parse` methods each return a term, from the loosest to the tightest.
class ConditionParser {
  constructor(tokens, columns) {
    this.tokens = tokens;
    this.columns = columns;
  }

  get nextText() {
    return this.tokens[0]?.text;
  }

  // Take the next token and return its text if it is one of these, and otherwise return null.
  accept(...texts) {
    return texts.includes(this.nextText) ? this.tokens.shift().text : null;
  }

  expect(text) {
    if (!this.accept(text)) throw new SyntaxError(`'${text}' is missing.`);
  }

  parseAll() {
    const condition = this.parseConditional();
    if (this.tokens.length) throw new SyntaxError(`'${this.nextText}' is out of place.`);
    if (condition.isText) throw new SyntaxError("That is text, not a condition.");
    return condition;
  }

  parseConditional() {
    const ifTrue = this.parseOr();
    if (!this.accept("if")) return ifTrue;
    const test = this.parseOr();
    this.expect("else");
    return conditionalTerm(test, ifTrue, this.parseConditional());
  }

  parseOr() {
    let term = this.parseAnd();
    while (this.accept("or")) term = orTerm(asNumber(term), asNumber(this.parseAnd()));
    return term;
  }

  parseAnd() {
    let term = this.parseComparison();
    while (this.accept("and")) term = andTerm(asNumber(term), asNumber(this.parseComparison()));
    return term;
  }

  parseComparison() {
    if (this.accept("not")) return appliedTerm((value) => !value, asNumber(this.parseComparison()));
    const left = this.parseArithmetic();
    const isNotIn = this.nextText === "not" && this.tokens[1]?.text === "in";
    if (isNotIn || this.nextText === "in") return this.parseMembership(left);
    return this.parseChain(left);
  }

  // Parse the rest of "x in [1, 2]" or "x not in (1, 2)".
  parseMembership(subject) {
    const isNegated = Boolean(this.accept("not"));
    this.expect("in");
    const isInParentheses = Boolean(this.accept("("));
    if (!isInParentheses) this.expect("[");
    const members = this.parseListUntil(isInParentheses ? ")" : "]");
    const equalities = members.map((member) => comparisonTerm("==", subject, member));
    return appliedTerm((...areEqual) => areEqual.some(Boolean) !== isNegated, ...equalities);
  }

  // Parse the rest of a chain such as "1 < x <= 4", if any comparison follows its first term.
  parseChain(first) {
    const links = [];
    let left = first;
    let sign;
    while ((sign = this.accept(...Object.keys(COMPARISONS)))) {
      const right = this.parseArithmetic();
      links.push(comparisonTerm(sign, left, right));
      left = right;
    }
    return links.length ? links.reduce((chain, link) => andTerm(chain, link)) : first;
  }

  parseArithmetic(level = 0) {
    if (level === ARITHMETIC_LEVELS.length) return this.parseSigned();
    const operations = ARITHMETIC_LEVELS[level];
    let term = this.parseArithmetic(level + 1);
    let sign;
    while ((sign = this.accept(...Object.keys(operations)))) {
      term = appliedTerm(operations[sign], asNumber(term), asNumber(this.parseArithmetic(level + 1)));
    }
    return term;
  }

  parseSigned() {
    const sign = this.accept("-", "+");
    if (sign) return appliedTerm((value) => (sign === "-" ? -value : value), asNumber(this.parseSigned()));
    const base = this.parseAtom();
    if (!this.accept("**")) return base;
    return appliedTerm(Math.pow, asNumber(base), asNumber(this.parseSigned()));
  }

  parseAtom() {
    const token = this.tokens.shift();
    if (!token) throw new SyntaxError("The condition is unfinished.");
    if (token.value !== undefined) return constantTerm(token.value);
    if (token.text === "(") {
      const inner = this.parseConditional();
      this.expect(")");
      return inner;
    }
    if (!token.word) throw new SyntaxError(`'${token.text}' is out of place.`);
    if (this.accept("(")) return this.parseCall(token.word);
    if (/^([tT]rue|[fF]alse)$/.test(token.word)) return constantTerm(token.word.toLowerCase() === "true");
    return this.columnNamed(token.word);
  }

  parseCall(name) {
    if (!Object.hasOwn(FUNCTIONS, name)) throw new SyntaxError(`'${name}' is not a function.`);
    const operands = this.parseListUntil(")").map(asNumber);
    const takesSeveral = name === "min" || name === "max";
    if (takesSeveral ? operands.length < 2 : operands.length !== 1) {
      throw new SyntaxError(`${name} takes ${takesSeveral ? "two or more numbers" : "one number"}.`);
    }
    return appliedTerm(FUNCTIONS[name], ...operands);
  }

  // Return the terms of a list whose opening bracket has been taken.
  parseListUntil(closingBracket) {
    const terms = [];
    while (!this.accept(closingBracket)) {
      terms.push(this.parseConditional());
      if (this.nextText !== closingBracket) this.expect(",");
    }
    return terms;
  }

  columnNamed(name) {
    const column = this.columns.get(name);
    if (column) return column;
    if (DATA.filter.leftOut.includes(name)) {
      throw new SyntaxError(`This page has no room for '${name}'. sweeper show --where can use it.`);
    }
    const names = [...this.columns.keys()];
    const named = names.slice(0, MOST_NAMED_COLUMNS).join(", ");
    const others =
      names.length > MOST_NAMED_COLUMNS ? ` and ${withCommas(names.length - MOST_NAMED_COLUMNS)} more` : "";
    throw new SyntaxError(`'${name}' is not a column. The columns are ${named}${others}.`);
  }
}
