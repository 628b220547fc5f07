"""What each language says aloud besides the number words that CLDR gives. A bar parts alternatives."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wording:
    fillers: str = ""  # a pattern for whole words
    unspaced_fillers: str = ""
    signs: Mapping[str, str] = field(default_factory=dict)  # and abbreviations
    variants: Mapping[str, str] = field(
        default_factory=dict
    )  # a pattern in a number word, and what else it may be
    point: str = ""  # besides CLDR's word for the decimal sign
    hours: str = ""  # between hours and minutes
    minutes: str = ""
    marks_ordinals: bool = False  # so that a bare numeral is not read as one


DECIMAL_POINT = {
    "ar",
    "en",
    "fa",
    "fil",
    "ga",
    "he",
    "hi",
    "ja",
    "ko",
    "ms",
    "mt",
    "my",
    "ne",
    "sw",
    "ta",
    "th",
}
DECIMAL_POINT |= {"am", "bn", "cy", "gu", "kn", "ml", "mr", "pa", "te", "ur", "yue", "zh"}

_CHINESE = Wording(
    unspaced_fillers="[嗯呃]",
    signs={
        "%": "百分之",
        "$": "美元|美金",
        "¥": "元|块",
        "€": "欧元",
        "£": "英镑",
        "℃": "度|摄氏度",
        "°": "度",
    },
    variants={"二": "两", "一": "幺"},
    hours="点|时",
    minutes="分",
    marks_ordinals=True,
)
_WORDINGS = {
    "en": Wording(
        fillers=r"u+h+m*|u+m+|erm?|a+h+|(?<!\d )mm",
        signs={
            "%": "percent",
            "$": "dollars|dollar",
            "€": "euros|euro",
            "£": "pounds|pound",
            "¥": "yen|yuan",
            "₹": "rupees|rupee",
            "-": "negative",
            "+": "plus",
            "=": "equals",
            "°": "degrees|degree",
            "°c": "degrees celsius",
            "°f": "degrees fahrenheit",
            "kg": "kilograms|kilogram|kilos",
            "mg": "milligrams|milligram",
            "ml": "milliliters|millilitres|milliliter|millilitre",
            "km": "kilometers|kilometres|kilometer|kilometre",
            "cm": "centimeters|centimetres|centimeter|centimetre",
            "mm": "millimeters|millimetres|millimeter|millimetre",
            "mph": "miles per hour",
            "mr": "mister",
            "mrs": "missus",
            "dr": "doctor",
            "st": "saint|street",
            "vs": "versus",
            "etc": "et cetera",
            "ok": "okay",
        },
        variants={"^zero$": "oh|o|nought|naught", "^and$": ""},
        point="dot",
        marks_ordinals=True,
    ),
    "de": Wording(
        fillers="ä+h+m*|ö+h+m*|ehm",
        signs={"%": "prozent", "€": "euro", "$": "dollar", "°": "grad", "km": "kilometer", "dr": "doktor"},
        variants={"^zwei$": "zwo"},
        point="punkt",
        hours="uhr|",
    ),
    "es": Wording(
        fillers="e+h+m*|em+",
        signs={
            "%": "por ciento",
            "€": "euros|euro",
            "$": "dólares|dólar|pesos|peso",
            "°": "grados",
            "sr": "señor",
        },
        point="punto|con",
        hours="y|",
        marks_ordinals=True,
    ),
    "fr": Wording(
        fillers="h?eu+h+|heu|hum",
        signs={
            "%": "pour cent",
            "€": "euros|euro",
            "$": "dollars|dollar",
            "°": "degrés",
            "h": "heures|heure",
        },
        variants={"^(cent|vingt)s$": r"\1", "^(cent|vingt)$": r"\1s", "^mille$": "mil"},
        point="point",
        hours="heures|heure|h",
        marks_ordinals=True,
    ),
    "it": Wording(
        fillers="e+h+m+|uhm",
        signs={"%": "per cento", "€": "euro", "$": "dollari|dollaro", "°": "gradi"},
        point="punto",
        hours="e|",
        marks_ordinals=True,
    ),
    "pt": Wording(
        fillers="ahn|hã|hum",
        signs={"%": "por cento", "€": "euros|euro", "$": "dólares|dólar", "°": "graus"},
        variants={"^catorze$": "quatorze"},
        point="ponto",
        hours="e|horas e|h",
        marks_ordinals=True,
    ),
    "nl": Wording(
        fillers="[eu]+h+m*",
        signs={"%": "procent", "€": "euro", "$": "dollar", "°": "graden"},
        variants={"^een$": "één"},
        hours="uur|",
        marks_ordinals=True,
    ),
    "pl": Wording(fillers="yy+|ee+", signs={"%": "procent", "€": "euro"}),
    "tr": Wording(fillers="ıı+|ee+", signs={"%": "yüzde", "€": "avro|euro", "$": "dolar", "₺": "lira"}),
    "ru": Wording(
        fillers="э+м*|хм+|ммм+",
        signs={
            "%": "процентов|процента|процент",
            "$": "долларов|доллара|доллар",
            "€": "евро",
            "₽": "рублей|рубля|рубль",
            "°": "градусов|градуса|градус",
        },
        variants={"^ноль$": "нуль"},
        point="запятая|точка|и|целых",
    ),
    "ar": Wording(
        fillers="امم+",
        signs={"%": "بالمائة|بالمئة|في المائة|في المئة", "$": "دولار|دولارا|دولارات", "€": "يورو"},
        # The other gender, the other case, and the newer spelling of a hundred.
        variants={"(?<!ماي)ه$": "", "ون$": "ين", "ان$": "ين", "ماي": "مي", "عشر$": "عشره", "احدي": "احد"}
        | {"ثماني$": "ثمان", "الفي$": "الفان|الفين", "اثنا$": "اثني|اثنتا|اثنتي", "واحد$": "واحده"},
        point="فاصلة",
    ),
    "hi": Wording(signs={"%": "प्रतिशत|फीसदी", "₹": "रुपये|रुपए"}, variants={"ँ": "ं", "^छह$": "छः|छ"}),
    "zh": _CHINESE,
    "yue": _CHINESE,
    "ja": Wording(
        unspaced_fillers="えーっ?と|えー+|あのー+",
        signs={"%": "パーセント", "¥": "円", "$": "ドル"},
        variants={"^千$": "一千"},
        point="点",
        hours="時",
        minutes="分",
        marks_ordinals=True,
    ),
    "ko": Wording(
        fillers="으음|음음+",
        signs={"%": "퍼센트|프로", "₩": "원", "$": "달러"},
        hours="시",
        minutes="분",
        marks_ordinals=True,
    ),
}
_PLAIN = Wording()


def wording_of(code: str) -> Wording:
    return _WORDINGS.get(code, _PLAIN)
