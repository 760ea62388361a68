"""Which of a notebook's statements the grader runs for one answer."""

import ast

import pytest

from transformer_lab.teaching.extraction import Program

STUB = "def my_f():\n    raise NotImplementedError"
TRAINING = "scale = train()\nfor step in range(9):\n    scale += train()"
HANDED_OUT = ["from math import sqrt\nSEVEN = 7", STUB, TRAINING]
CHECK = 'check("f", my_f)'


def answer(body):
    return f"def my_f():\n    return {body}"


NOTEBOOKS = {
    "plain": [answer(7), CHECK, TRAINING],
    "helper above": ["def g():\n    return 7", answer("g()")],
    "helper below": [answer("g()"), "def g():\n    return 7"],
    "import below": [f"@cache\n{answer(7)}", "from functools import cache"],
    "star import": ["from operator import *", answer("add(3, 4)")],
    "chapter's constant": [HANDED_OUT[0], answer("SEVEN")],
    "above the stub": [answer(7), STUB],
    "second attempt": [answer(1), answer(7)],
    "assigned": ["g = lambda: 7", STUB, "my_f = g"],
    "wrapped": [answer(6), "old = my_f", "my_f = lambda: old() + 1"],
    "table": ["T = []\nfor i in range(7):\n    T.append(i)", answer("len(T)")],
    "rebound": ["a = 1\nb = a * 2\na = 5", answer("a + b")],
    "augmented": ["a = 3", "a += 4", answer("a")],
    "conditional": ["a = 7\nif not a:\n    a = 1", answer("a")],
    "name reused later": ["scale = 7", answer("scale"), CHECK, "scale = 0"],
    "name the training uses": ["scale = 7", TRAINING, answer("scale")],
    "helper mended later": ["a = 1", answer("a"), "a = 7", CHECK],
    "local of the same name": ["x = train()", answer("[x for x in [7]][0]")],
    "comprehension": ["x = 7\n[train(x) for x in [1]]", answer("x")],
    "later experiment": [answer(7), CHECK, answer(1)],
    "checked by another name": ["g = lambda: 7", 'check("f", g)'],
    "answer below its check": [STUB, CHECK, answer(7)],
    "magics": [f"%load_ext a\n!ls\nb = !ls\nlen?\n%time a = 7\n{answer('a')}"],
    "cell magics": [f"%%time\n{answer(7)}", f"%%writefile a\n{answer(1)}"],
    "indented": ["  def my_f():\r\n      return 7"],
    "broken neighbour": [f"def g(:\n    pass\n{answer(7)}\nx = ("],
    "trouble elsewhere": [f"1 / 0\n{answer(7)}\nwhile True: pass", "\0"],
}


@pytest.mark.parametrize("cells", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_the_answer_is_rebuilt_without_the_rest(cells):
    namespace = {}  # `train` is undefined, so any training raises
    route = Program(cells, HANDED_OUT).routes("f")[0]
    for statement in route.statements:
        exec(ast.unparse(statement.node), namespace)
    assert eval(route.answer, namespace)() == 7


def test_a_syntax_error_is_located():
    program = Program(["a = 1", "b = 2\ndef my_f():\n  return ("], HANDED_OUT)
    assert program.routes("f")[0].statements == []
    assert "code cell 2, line 3" in program.broken[0].reason
