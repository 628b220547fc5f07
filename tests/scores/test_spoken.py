import random

import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opencc import OpenCC

from eartune.scoring.counting import Transcribed, count_row
from eartune.scoring.rules import DEFAULT_RULES


def counted(reference, hypothesis, language=None):
    """The default counts, and the spoken ones."""
    return count_row(Transcribed(reference, hypothesis, language=language), DEFAULT_RULES)[:2]


def cases(table):
    """`language: one = other`, on each line or between semicolons."""
    for line in table.strip().splitlines():
        language, _, pairs = line.strip().partition(": ")
        for pair in pairs.split("; "):
            yield *pair.split(" = "), None if language == "any" else language


WRITTEN_ALIKE = """
    any: [noise] we left <unk> the <UNSURE>harbour</UNSURE> = we left the harbour; {breath} so = so [BLANK_AUDIO]
    any: ذَهَبَ الوَلَدُ = ذهب الولد; كتـــاب = كتاب; ﻛﺘﺎﺏ = كتاب; أحمد = احمد; שָׁלוֹם = שלום
    any: ＮＨＫ = NHK; １２３ = 123; ｶﾞｷﾞ = ガギ; ﬁne = fine; 5 % = 5%; .5 = 0.5
    fa: اين كتاب = این کتاب; على = علی; ۱۲ = ١٢
    Persian: اين كتاب = این کتاب
    any: اين كتاب = این کتاب
"""
SOUND_ALIKE = """
    any: forty crates = 40 crates; seven one six = 716; nineteen ninety = 1990; seven sixteen = 716
    any: the U.S.A. = the USA; r u b y = ruby; harbour side = harbourside; u s a a car = USA a car
    any: 这个问题 = 這個問題; 看着里面 = 看著裡面; 为什么 = 為什麼
    any: 了解借口 = 瞭解藉口; 七百一十六 = 716; 二零一九年 = 2019年
    en: seven hundred and sixteen = 716; a hundred and five and then = 105 and then; fifteen hundred = 1,500
    en: two thousand twenty four = 2024; twenty twenty-four = 2024; nineteen oh five = 1905; double oh seven = 007
    en: one million two hundred thousand and one = 1,200,001; 1,000 = 1000; 2 million = 2,000,000; 7 1 6 = 716
    en: five five five oh one nine nine = 555-0199; three point one four = 3.14; point five = 0.5; minus two = -2
    en: twenty first = 21st; May third = May 3; May 3rd = May 3; the nineteen nineties = the 1990s; eighties = 80's
    en: five dollars = $5; five dollars and fifty cents = $5.50; five ninety nine = $5.99; 5 dollars = $5
    en: one point five million dollars = $1.5 million; ten per cent = 10%; 10 percent = 10%; fifty cents = $0.50
    en: ten thirty = 10:30; ten o'clock = 10:00; nine oh five a m = 9:05 AM; three quarters = 3/4; a half = 1/2
    en: m p three = MP3; covid nineteen = COVID-19; b twelve = B12; five milligrams = 5mg; mister Li = Mr. Li
    en: um we uh left = we left; mm-hmm yes = yes; 1 2 3 4 5 6 7 8 9 0 1 2 = 123456789012
    en: a dollar fifty = $1.50; two million dollars = $2M; five thousand dollars = $5K; fifty cents = 50¢
    en: two and a half million = 2.5 million; one third = ⅓; four by four = 4x4; 4155552671 = 415.555.2671
    en: Henry the Eighth = Henry VIII; World War Two = World War II; chapter 14 = chapter XIV
    de: drei Euro fünfzig = 3,50 €; drei Euro fünfzig = 3,50 Euro; zehn Uhr dreißig = 10.30 Uhr; zweieinhalb = 2,5
    de: einundzwanzig = 21; neunzehnhundertneunzig = 1990; hundert eins = 101; am dritten Mai = am 3. Mai
    de: drei Komma fünf = 3,5; eintausend = 1.000; zehn Uhr dreißig = 10:30 Uhr; äh ja = ja; fünf Euro = 5 €
    German: vierzig Kisten = 40 Kisten
    fr: quatre-vingt-douze = 92; septante = 70; dix mille = 10 000; cinq pour cent = 5 %; le premier = le 1er
    fr: deux cents = 200; dix heures trente = 10h30; vingt et une = 21; dix-neuvième siècle = XIXe siècle
    fr: trois euros cinquante = 3,50 €; cœur = coeur; zéro six douze trente-quatre cinquante-six = 06.12.34.56
    pt: dez reais = R$ 10; dez reais = R$10; primeiro = 1°
    nl: vijf euro = € 5
    sv: fem procent = 5 %
    vi: một trăm linh năm = 105; một ngàn = 1000
    ru: три целых пять десятых = 3,5; ноль целых пять сотых = 0,05
    zh: 一百二 = 120; 一万五 = 15000
    spa: mil novecientos noventa = 1990; doscientas casas = 200 casas; veintiún años = 21 años
    ru: в тысяча девятьсот девяностом году = в 1990 году; двух дней = 2 дней; пятый = 5-й; ещё = еще
    ar: ثلاثة وعشرين = 23; خمس = ٥; ثلاثمائة = 300; مئة = 100; مسؤول = مسوول; مدرسة = مدرسه
    zh-CN: 两百个 = 200个; 百分之五十 = 50%; 三万 = 30000; 3万 = 30000; 三点五 = 3.5; 幺幺零 = 110; 嗯好的 = 好的
    zh-TW: 兩萬 = 20000; 二〇二四 = 2024; 一千零五 = 1005; 三分之一 = 1/3
    ja: 千九百九十年 = 1990年
    ko: 세 개 = 3개
    hi: पाँच सौ = ५००; ज़रा = जरा
    tr: yüzde elli = %50; bin dokuz yüz doksanda = 1990'da
    th: ยี่สิบเอ็ด = 21
    fa: می‌روم = می روم; بیست و یک = ۲۱
"""
DIFFERENT = """
    any: seven one six = 718; 716 = 718; seventeen = 70; seventy = 17; 7 = 007; 1.5 = 15; -5 = 5; .5 = 5; 10² = 102
    en: twenty one = 201; 21 = 201; one hundred five = 1005; 100 1 = 101; 1/2 = 12; $5.50 = 550; 1.000 = 1000
    en: third = 3; three = 3rd; $5 = €5; 5 mm = 5; 5% = 5; twenty five = 20:05; 10:05 = 105; nineteen = 1990
    en: one hundred twenty five = 100.25; 2 million = 2,000; we'll = well; seven hundred = seven; two hundred = 100
    en: vierzig = 40; to = 2; 1,000 = 1,0000; 3,5 = 35
    en: Henry the Seventh = Henry VIII; one = I; two and a half = 2.25; two million dollars = $2K; second = 2°
    en: a dollar = $2; a = $1; 01.02.2024 = 01022024; five ten = 5.1; one point five = 1.05
    de: drei Euro fünfzig = 3,05 €; drei Euro fünfzig = 3,50 Dollar; zehn Uhr dreißig = 10.13 Uhr
    ru: три целых пять сотых = 3,5; три целых пять десятых = 3,05
    zh: 一百二 = 102; 一万五 = 10005; 一千五 = 150
    de: dreizehn = 310; er kam um acht = kam acht; 1,000 = 1000; zwölf = 21; forty = 40
    fr: quatre-vingts = 420; soixante-dix = 6010; quatre-vingt-douze = 8012
    zh: 三十五 = 315; 十五 = 105; 一九九 = 1990; 二十 = 210; 买 = 賣
    ja: 機 = 机
    ar: كتب = كتاب
    ug: ئى = ئي
    hi: दिन = दान
"""


@pytest.mark.parametrize(("one", "other", "language"), list(cases(WRITTEN_ALIKE)))
def test_what_the_default_forgives(one, other, language):
    for counts in (*counted(one, other, language), *counted(other, one, language)):
        assert (counts.word_errors, counts.character_errors) == (0, 0)


@pytest.mark.parametrize(("one", "other", "language"), list(cases(SOUND_ALIKE)))
def test_what_only_spoken_forgives(one, other, language):
    for default, spoken in (counted(one, other, language), counted(other, one, language)):
        assert default.word_errors > 0
        assert (spoken.word_errors, spoken.character_errors) == (0, 0)


@pytest.mark.parametrize(("one", "other", "language"), list(cases(DIFFERENT)))
def test_what_is_always_an_error(one, other, language):
    for counts in (*counted(one, other, language), *counted(other, one, language)):
        assert counts.word_errors > 0
        assert counts.character_errors > 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "errors", "words"),
    [
        ("r u b y", "R-U-B-Y", 0, 4),
        ("我今天要去开会 meeting", "我今天要去开会 meaning", 1, 8),
        ("seven one six", "718", 1, 3),
        ("716", "seven one eight", 1, 1),
        ("in nineteen ninety we left", "in 1991 he left", 2, 5),
        ("二零二零年", "2021年", 1, 5),
        ("um the harbour side", "the harbourside bar", 1, 3),
        ("", "40", 1, 0),
    ],
)
def test_the_errors_that_remain(reference, hypothesis, errors, words):
    assert counted(reference, hypothesis)[1][:2] == (errors, words)


ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
ONES = f"{ONES} seventeen eighteen nineteen".split()
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


def english(number):
    for size, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            return f"{english(number // size)} {name}" + (
                f" {english(number % size)}" if number % size else ""
            )
    return ONES[number] if number < 20 else TENS[number // 10] + f"-{ONES[number % 10]}" * bool(number % 10)


def chinese(number):
    places = zip(f"{number:04}", ["千", "百", "十", ""], strict=True)
    text = "".join(
        "零" if digit == "0" else "零一二三四五六七八九"[int(digit)] + unit for digit, unit in places
    )
    text = text.strip("零").replace("零零", "零") or "零"
    return text[1:] if text.startswith("一十") else text


@pytest.mark.parametrize(
    ("language", "say", "most"),
    [
        ("en", english, 8),
        ("en", lambda number: " ".join(ONES[int(each)] for each in str(number)), 10),
        ("zh", chinese, 4),
    ],
)
def test_a_reading_fits_its_own_digits_and_no_others(language, say, most):
    draw = random.Random(0)
    for _ in range(80):
        digits = str(int("".join(draw.choices("00011223456789", k=draw.randint(1, most)))))
        said, place = say(int(digits)), draw.randrange(len(digits))
        assert counted(said, digits, language)[1].word_errors == 0
        for wrong in (draw.choice("0123456789"), "", digits[place] + "0", digits[place] + "1"):
            if (other := digits[:place] + wrong + digits[place + 1 :]) != digits:
                assert counted(said, other, language)[1].word_errors > 0, (said, other)
                assert counted(other, digits, language)[1].word_errors > 0


@pytest.mark.parametrize("conversion", ["s2t", "s2tw", "s2hk"])
def test_the_common_simplified_characters_equal_their_traditional_ones(conversion):
    common = "".join(
        filter(lambda letter: letter.encode("gb2312", "ignore"), map(chr, range(0x4E00, 0x9FA6)))
    )
    default, spoken = counted(common, OpenCC(conversion).convert(common), "zh")
    assert default.character_errors > 2000
    assert spoken.character_errors <= 2  # rare variants


@given(
    st.lists(st.sampled_from(["cat", "dog", "went", "home"]), min_size=1),
    st.lists(st.sampled_from(["cat", "dog"])),
)
def test_with_nothing_to_forgive_it_is_jiwers(reference, hypothesis):
    texts = " ".join(reference), " ".join(hypothesis)
    spoken = counted(*texts)[1]
    assert spoken.word_errors / spoken.words == pytest.approx(jiwer.wer(*texts))


PIECES = st.lists(
    st.sampled_from([*"0129 .,:/$%-'s 十万", " one ", " a ", "th", " million ", " hundred "])
).map("".join)


@given(PIECES, PIECES, st.sampled_from(["en", "de", "zh", "ru", "bn", "no such", None]))
def test_it_never_adds_errors_and_the_length_is_the_references(reference, hypothesis, language):
    default, spoken = counted(reference, hypothesis, language)
    alone = counted(reference, "", language)[1]
    assert spoken.character_errors <= default.character_errors
    assert (spoken.words, spoken.characters) == (alone.words, alone.characters)
