"""Spells and events laid on months one day at a time, with no code of the package."""

import calendar
import datetime as dt
from collections import Counter

DAY = dt.timedelta(days=1)


def days(first, last):
    return [first + number * DAY for number in range((last - first).days + 1)]


def months_after(date, months):
    year, month = divmod(12 * date.year + date.month - 1 + months, 12)
    return dt.date(year, month + 1, min(date.day, calendar.monthrange(year, month + 1)[1]))


def month_days(origin, month):
    return days(months_after(origin, month), months_after(origin, month + 1) - DAY)


def winner(spells, overlap):
    """The state that counts among (start, end, state) in row order; None gives way."""
    spells = [spell for spell in spells if spell[2] is not None]
    if not spells or overlap == "last_row":
        return spells[-1][2] if spells else None
    if isinstance(overlap, list):
        listed = [state for state in overlap if any(spell[2] == state for spell in spells)]
        if listed:
            return listed[0]
    start = (min if overlap == "earlier_start" else max)(spell[0] for spell in spells)
    return min(spell for spell in spells if spell[0] == start)[2]


def state_on(day, spells, person, overlap, fill):
    """`person` has ``entry``, ``censor`` and ``died``, each a date or None."""
    entry, censor, died = person["entry"], person["censor"], person["died"]
    if entry and day < entry:
        return None
    if died and died <= day and not (censor and censor < died):
        return "dead" if day <= person.get("dead_until", day) else None
    if censor and day > censor:
        return None
    covering = [spell for spell in spells if spell[0] <= day <= spell[1]]
    return winner(covering, overlap) if covering else fill


def end_deaths(people, last_days, window_ends):
    """Set ``dead_until``, if a living person's window passes the last day of all the living."""
    living = [
        number
        for number, person in enumerate(people)
        if not person["died"] or (person["censor"] and person["censor"] < person["died"])
    ]
    last_days = [day or dt.date.max for day in last_days]
    end = max((last_days[number] for number in living), default=dt.date.max)
    if any(window_ends[number] > end for number in living):
        for person, own in zip(people, last_days, strict=True):
            person["dead_until"] = max(own, end)


def summarised(states, rule, priority=()):
    if rule in ("first", "last"):
        return states[0 if rule == "first" else -1]
    marking = [state for state in priority if state in states]
    return marking[0] if marking else Counter(states).most_common(1)[0][0]


def supplied(events, grace, stockpile):
    """Turn (date, days, kind) into spells, by taking a pill a day."""
    spells = []
    for row, (date, supply, kind) in enumerate(events):
        runs_out = date + supply * DAY
        if stockpile:
            own = [(*event[:2], place) for place, event in enumerate(events) if event[2] == kind]
            earlier = [event for event in own if event <= (date, supply, row)]
            pills = 0
            for day in days(min(earlier)[0], date):
                pills = max(pills - 1, 0) + sum(n for bought, n, _ in earlier if bought == day)
            runs_out = date + pills * DAY
        spells.append((date, runs_out + (grace - 1) * DAY, kind))
    return spells
