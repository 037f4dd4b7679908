"""Keywords in scripts that have no spaces between words, or that glue their grammar to them."""

import re

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
_HIRAGANA = "\u3041-\u3096"
# Thai, Lao, Myanmar, Khmer and kana have no spaces; Hangul glues particles to its words.
UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af{_HAN}"

# The counterpart of stop words. Left in, they match any two sentences, and outnumber a question's real words.
_CHINESE = """
    谢谢|謝謝|多谢|你好|[我你他她它][们們]|[这這那哪][个個些里裡]|为?什么|為?什麼|怎[么麼][样樣]?|如何|多少|可以
    | 需要|应该|應該|是否|请问|請問|[吗嗎呢吧]|(?<!目)的|了$
"""
_JAPANESE = f"""
    ありがとう|お疲れ様|お願い|ござい|ください|こんにちは|どう(?:やって|して)?
    | (?:され|し|なっ|あり)?(?:てい)?ま(?:す|した|せん)[かね]?|で(?:す|した)[かね]?|を
    | (?<=[^{_HIRAGANA}])(?:から|まで|する|した|して|[にでへと][はの]?|[はがのも])
"""
_KOREAN_PARTICLE = "(?:에서|으로|에는|까지|부터|[은이가을에의로와과도])"
_KOREAN = f"""
    ^(?:감사(?:합니다|해요)|고맙습니다|고마워요?|안녕하세요|수고하셨습니다|어떻게|무엇.?|뭐.{{0,2}}|언제.?|어디.?|왜|누가|얼마나|알려줘|돼요?)$
    | (?:[합됩입]|[했됐있]?습)니[다까]$|[하되]?(?:나요|세요)$|(?:해요|해줘|한다|된다|하는|하면)$
    | [는를]$|(?:^|(?<=..)){_KOREAN_PARTICLE}$
"""
_GRAMMAR = re.compile(f"{_CHINESE}|{_JAPANESE}|{_KOREAN}", re.VERBOSE)
_is_han = re.compile(f"[{_HAN}]").match

is_unspaced = re.compile(f"[{UNSPACED}]").match


def grams(piece: str) -> list[str]:
    """Without a dictionary, overlapping pairs stand in for words. One Han character is often a word too."""
    found = []
    for run in _GRAMMAR.split(piece):
        pairs = [run[at : at + 2] for at in range(len(run) - 1)]
        found += pairs + [char for char in run if _is_han(char) or not pairs]
    return found
