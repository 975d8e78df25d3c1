"""A made-up clinic's workbook. Every person in it is drawn at random."""

import datetime as dt
import random

import openpyxl

HEADER = [
    "Patient No",
    "Name",
    "Date of birth",
    "Sex",
    "ZIP",
    "Phone",
    "E-mail",
    "Diagnosis",
    "Notes",
]
ZIPS = [2134, 2135, 2138, 2139, 2140, 2445, 2446, 10001, 10002, 10011, 10025]
DIAGNOSES = ["asthma", "diabetes", "flu", "hypertension", "migraine"]


def patients(count=600, seed=0):
    draw = random.Random(seed)

    def word():
        return "".join(draw.choice("bdklmnrst") + draw.choice("aeiou") for _ in range(3))

    return [
        [
            100_000 + number,
            f"{word().title()} {word().title()}",
            dt.date(1940, 1, 1) + dt.timedelta(draw.randrange(24_000)),
            draw.choice("FM"),
            draw.choice(ZIPS),
            f"(617) 555-{draw.randrange(10_000):04}",
            f"{word()}@example.org",
            draw.choice(DIAGNOSES),
            " ".join(word() for _ in range(7)),
        ]
        for number in range(count)
    ]


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Patients"
    for row in (["Clinic register"], [], HEADER, *rows):
        sheet.append(row)
    for cell in sheet["E"][3:]:
        cell.number_format = "00000"
    book.save(path)
    return path
