"""What each language says aloud besides the number words that CLDR gives. A bar parts alternatives."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wording:
    fillers: str = ""  # a pattern for whole words
    unspaced_fillers: str = ""
    signs: Mapping[str, str] = field(default_factory=dict)  # and abbreviations
    variants: Mapping[str, str] = field(default_factory=dict)  # of a pattern in a number word
    point: str = ""  # besides CLDR's word for the decimal sign
    places: tuple[str, ...] = ()  # tenths, hundredths and so on, where they are said after decimals
    and_a_half: str = ""
    hours: str = ""  # between hours and minutes
    minutes: str = ""
    marks_ordinals: bool = False  # so that a bare numeral is not read as one
    degree_is_ordinal: bool = False  # 1° is typed for 1º
    drops_last_scale: bool = False  # 120 is also "one hundred two"


_POINTED = "am ar bn cy en fa fil ga gu he hi ja kn ko ml mr ms mt my ne pa sw ta te th ur yue zh"
DECIMAL_POINT = frozenset(_POINTED.split())  # the others write a comma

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
    drops_last_scale=True,
)
_WORDINGS = {
    "en": Wording(
        fillers=r"u+h+m*|u+m+|erm?|a+h+|(?<!\d )mm",
        signs={
            "%": "percent",
            "$": "dollars|dollar",
            "us$": "us dollars|dollars|dollar",
            "¢": "cents|cent",
            "€": "euros|euro",
            "£": "pounds|pound",
            "¥": "yen|yuan",
            "₹": "rupees|rupee",
            "-": "negative",
            "+": "plus",
            "=": "equals",
            "×": "times|by",
            "x": "times|by",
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
            "prof": "professor",
            "jr": "junior",
            "st": "saint|street",
            "vs": "versus",
            "etc": "et cetera",
            "ok": "okay",
        },
        variants={"^zero$": "oh|o|nought|naught", "^and$": ""},
        point="dot",
        and_a_half="and a half",
        marks_ordinals=True,
    ),
    "de": Wording(
        fillers="ä+h+m*|ö+h+m*|ehm",
        signs={"%": "prozent", "€": "euro", "$": "dollar", "°": "grad", "km": "kilometer", "dr": "doktor"},
        variants={"^zwei$": "zwo"},
        point="punkt",
        and_a_half="einhalb|und einhalb",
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
        and_a_half="y medio|y media",
        degree_is_ordinal=True,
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
            "mme": "madame",
        },
        variants={"^(cent|vingt)s$": r"\1", "^(cent|vingt)$": r"\1s", "^mille$": "mil"},
        point="point",
        and_a_half="et demi|et demie",
        hours="heures|heure|h",
        marks_ordinals=True,
    ),
    "it": Wording(
        fillers="e+h+m+|uhm",
        signs={"%": "per cento", "€": "euro", "$": "dollari|dollaro", "°": "gradi"},
        point="punto",
        and_a_half="e mezzo|e mezza",
        degree_is_ordinal=True,
        hours="e|",
        marks_ordinals=True,
    ),
    "pt": Wording(
        fillers="ahn|hã|hum",
        signs={"%": "por cento", "€": "euros|euro", "$": "dólares|dólar", "r$": "reais|real", "°": "graus"},
        variants={"^catorze$": "quatorze"},
        point="ponto",
        and_a_half="e meio|e meia",
        degree_is_ordinal=True,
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
    "tr": Wording(
        fillers="ıı+|ee+", signs={"%": "yüzde", "€": "avro|euro", "$": "dolar", "₺": "lira", "tl": "lira"}
    ),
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
        point="запятая|точка|и|целых|целая",
        places=("десятых|десятая", "сотых|сотая", "тысячных|тысячная"),
        and_a_half="с половиной",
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
        variants={"^千$": "一千", "^零$": "ゼロ"},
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
    "vi": Wording(signs={"%": "phần trăm"}, variants={"^lẻ$": "linh", "^nghìn$": "ngàn", "^tư$": "bốn"}),
}
_PERCENT = """bg:процента ca:per_cent cs:procent|procenta|procento da:procent el:τοις_εκατό fa:درصد fi:prosenttia
    he:אחוז|אחוזים hr:posto hu:százalék id:persen ms:peratus no:prosent ro:la_sută sk:percent|percentá|percento
    sv:procent th:เปอร์เซ็นต์ uk:відсотків|відсотки|відсоток"""
_WORDINGS |= {each[:2]: Wording(signs={"%": each[3:].replace("_", " ")}) for each in _PERCENT.split()}
_PLAIN = Wording()


def wording_of(code: str) -> Wording:
    return _WORDINGS.get(code, _PLAIN)
