"""The browser's translator with no page around it, to compare with Python."""

from typing import Any

from playwright.sync_api import Browser

from transformer_lab.translator import Translator
from transformer_lab.web.scripts import contents, worker


class Worker:
    def __init__(self, browser: Browser, translator: Translator) -> None:
        self.page = browser.new_page()
        self.page.add_script_tag(content=worker())
        self.page.evaluate("REQUESTS.load", contents(translator))

    def ask(self, function: str, argument: Any) -> Any:
        """Call JavaScript, which can see all of the worker's names."""
        plain = "(_, x) => ArrayBuffer.isView(x) ? [...x] : x"
        return self.page.evaluate(
            f"x => JSON.parse(JSON.stringify(({function})(x), {plain}))",
            argument,
        )

    def pieces(self, texts: list[str]) -> list[list[int]]:
        return self.ask(
            "all => all.map(text => tokenizer.encode(text))", texts
        )

    def translate(self, texts: list[str], beam: int = 5) -> list[str]:
        function = "request => REQUESTS.translate(request).translation"
        return [self.ask(function, {"text": t, "beam": beam}) for t in texts]

    def follow(self, text: str, **changes: Any) -> dict[str, Any]:
        request = {"text": text, "beam": 5, "off": [], "forced": []}
        return self.ask("REQUESTS.follow", request | changes)
