//! Periods: which one holds a moment, when each starts, and what it is called.

use jiff::civil::{Date, ISOWeekDate, Time, Weekday, date};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Span, Timestamp};
use serde_json::{Value, json};

use crate::error::{Error, Result, quote};
use crate::limits;
use crate::settings::{Settings, Word};

/// The id of the only period of a board that never resets.
pub const TOTAL: &str = "total";
/// The start of the year 9000. Ids keep four-digit years, so they sort as time does.
pub const LATEST_TIME_S: i64 = 221_845_392_000;

const EPOCH: Date = date(1970, 1, 1);
const HOUR_S: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Every {
    Total,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Season,
    Year,
    Cycle { days: i64, from: Date },
}

impl Word for Every {
    const WORDS: &'static [(&'static str, Every)] = &[
        (TOTAL, Every::Total),
        ("hour", Every::Hour),
        ("day", Every::Day),
        ("week", Every::Week),
        ("month", Every::Month),
        ("quarter", Every::Quarter),
        ("season", Every::Season),
        ("year", Every::Year),
    ];
}

impl Word for Weekday {
    const WORDS: &'static [(&'static str, Weekday)] = &[
        ("monday", Weekday::Monday),
        ("tuesday", Weekday::Tuesday),
        ("wednesday", Weekday::Wednesday),
        ("thursday", Weekday::Thursday),
        ("friday", Weekday::Friday),
        ("saturday", Weekday::Saturday),
        ("sunday", Weekday::Sunday),
    ];
}

/// Periods are numbered: period `n` starts `n * length + offset` units after the origin.
enum Stride {
    Days { length: i64, offset: i64 },
    Months { length: i64, offset: i64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    pub id: String,
    pub starts_at: i64,
    pub ends_at: i64,
    /// The next period has the next number.
    pub number: i64,
}

#[derive(Clone, Debug)]
pub struct Calendar {
    every: Every,
    zone: TimeZone,
    reset_at: Time,
    week_start: Weekday,
    pub keep: Option<i64>,
    /// For how long each period takes writes.
    pub open_s: Option<i64>,
    /// How many periods' writes a ranking holds.
    pub span: Option<usize>,
}

impl PartialEq for Calendar {
    fn eq(&self, other: &Calendar) -> bool {
        self.to_json() == other.to_json()
    }
}

impl Calendar {
    /// `None` for a board that never resets.
    pub fn parse(value: &Value) -> Result<Option<Calendar>> {
        if value.get("days").is_some() && value.as_object().is_some_and(|keys| keys.len() > 2) {
            return Err(Error::invalid(
                "beside days and from, definition.period takes no key; write { every = { days = ..., from = ... }, ... }",
            ));
        }
        if value.is_string() || value.get("days").is_some() {
            return Calendar::parse(&json!({ "every": value }));
        }
        let settings = Settings::new(
            value,
            "definition.period",
            &["every", "time_zone", "reset_at", "week_start", "keep", "open_s", "span"],
        )?;
        let mut calendar = Calendar::read(&settings, "reset_at")?;
        calendar.keep = settings.integer("keep", 0..=100_000)?;
        calendar.open_s = settings.integer("open_s", 1..=calendar.longest_s() as u64)?;
        calendar.span = settings.integer("span", 2..=limits::SPAN)?;
        match settings.keys().find(|&key| calendar.every == Every::Total && key != "every") {
            Some(key) => Err(settings.refuse(key, "means nothing on a board that never resets; set period.every")),
            None => Ok((calendar.every != Every::Total).then_some(calendar)),
        }
    }

    /// The moments of `snapshots`, as the starts of periods. `None` if it has no `every`.
    pub fn parse_schedule(settings: &Settings) -> Result<Option<Calendar>> {
        let calendar = Calendar::read(settings, "at")?;
        if calendar.every == Every::Total && settings.get("every").is_some() {
            return Err(settings.refuse("every", "must come again, as \"day\" does; leave it out for no schedule"));
        }
        Ok((calendar.every != Every::Total).then_some(calendar))
    }

    /// When attempts come back. What it leaves out is as the board's period has it.
    pub fn parse_renewal(settings: &Settings, period: Option<&Calendar>) -> Result<Calendar> {
        let mut calendar = Calendar::read(settings, "reset_at")?;
        if !matches!(calendar.every, Every::Hour | Every::Day) {
            return Err(settings.refuse("every", "must be \"day\" or \"hour\"; a plain number is for the whole period"));
        }
        let Some(period) = period else { return Ok(calendar) };
        if period.longest_s() < calendar.longest_s() {
            return Err(settings.refuse("every", "must not be longer than the period, which has attempts of its own"));
        }
        if settings.get("time_zone").is_none() {
            calendar.zone = period.zone.clone();
        }
        if settings.get("reset_at").is_none() {
            calendar.reset_at = period.reset_at;
        }
        Ok(calendar)
    }

    fn read(settings: &Settings, time_key: &str) -> Result<Calendar> {
        let every = match settings.get("every") {
            Some(cycle @ Value::Object(_)) => {
                parse_cycle(&Settings::new(cycle, settings.name("every"), &["days", "from"])?)?
            }
            _ => settings.word("every")?.unwrap_or(Every::Total),
        };
        let calendar = Calendar {
            every,
            zone: parse_zone(settings)?,
            reset_at: parse_time(settings, time_key)?,
            week_start: settings.word("week_start")?.unwrap_or(Weekday::Monday),
            keep: None,
            open_s: None,
            span: None,
        };
        if every != Every::Week && calendar.week_start != Weekday::Monday {
            return Err(settings.refuse("week_start", "needs every = \"week\""));
        }
        Ok(calendar)
    }

    pub fn to_json(&self) -> Value {
        let mut described = json!({
            "every": match self.every {
                Every::Cycle { days, from } => json!({ "days": days, "from": from.to_string() }),
                every => every.word().into(),
            },
            "time_zone": self.zone.iana_name().unwrap_or("UTC"),
            "reset_at": self.reset_at.strftime(if self.reset_at.second() == 0 { "%H:%M" } else { "%T" }).to_string(),
        });
        if self.every == Every::Week {
            described["week_start"] = self.week_start.word().into();
        }
        for (key, number) in [("keep", self.keep), ("open_s", self.open_s), ("span", self.span.map(|span| span as i64))]
        {
            if let Some(number) = number {
                described[key] = number.into();
            }
        }
        described
    }

    /// The period that holds this Unix time.
    pub fn at(&self, time: i64) -> Result<Period> {
        let find = || {
            let mut number = match self.every {
                Every::Hour => time.div_euclid(HOUR_S),
                _ => self.number_on(self.zone.to_datetime(Timestamp::from_second(time).ok()?).date()),
            };
            // The local date is only a guess, since the reset is not at midnight and clocks jump.
            loop {
                let (starts_at, ends_at) = (self.start(number)?, self.start(number + 1)?);
                match time {
                    _ if time < starts_at => number -= 1,
                    _ if time >= ends_at => number += 1,
                    _ => return Some(Period { id: self.id(number)?, starts_at, ends_at, number }),
                }
            }
        };
        find().ok_or_else(|| Error::invalid(format!("no period holds the time {time}")))
    }

    pub fn named(&self, id: &str) -> Result<Period> {
        let find = || {
            let period = self.numbered(self.number_named(id)?)?;
            (period.id.eq_ignore_ascii_case(id) && period.ends_at > 0).then_some(period)
        };
        find().ok_or_else(|| {
            const SOME_TIME: i64 = 1_798_218_000;
            let example = self.at(SOME_TIME).map(|period| period.id).unwrap_or_default();
            Error::invalid(format!(
                "{} is not a period of this board; use \"current\", \"previous\" or an id such as \"{example}\"",
                quote(id)
            ))
        })
    }

    pub fn numbered(&self, number: i64) -> Option<Period> {
        Some(Period { id: self.id(number)?, starts_at: self.start(number)?, ends_at: self.start(number + 1)?, number })
    }

    pub fn before(&self, period: &Period) -> Result<Period> {
        self.at(period.starts_at - 1)
    }

    /// Whether they differ in `keep` at the most.
    pub fn has_periods_of(&self, other: &Calendar) -> bool {
        *other == Calendar { keep: other.keep, ..self.clone() }
    }

    /// When `keep` lets the period go.
    pub fn expires_at(&self, period: &Period) -> Option<i64> {
        self.start(period.number + self.keep? + 1)
    }

    /// The id of the oldest period that `keep` still keeps at `time`.
    pub fn oldest_kept(&self, time: i64) -> Option<String> {
        let number = self.at(time).ok()?.number - self.keep?;
        self.start(number).filter(|&start| start > 0).and_then(|_| self.id(number))
    }

    /// Daylight saving aside.
    fn longest_s(&self) -> i64 {
        match (self.every, self.step()) {
            (Every::Total, _) => LATEST_TIME_S,
            (Every::Hour, _) => HOUR_S,
            (_, Stride::Days { length, .. }) => length * 24 * HOUR_S,
            (_, Stride::Months { length, .. }) => length * 31 * 24 * HOUR_S,
        }
    }

    fn step(&self) -> Stride {
        match self.every {
            Every::Total | Every::Hour | Every::Day => Stride::Days { length: 1, offset: 0 },
            Every::Week => Stride::Days { length: 7, offset: self.week_start.since(EPOCH.weekday()).into() },
            Every::Cycle { days, from } => Stride::Days { length: days, offset: days_since_epoch(from) },
            Every::Month => Stride::Months { length: 1, offset: 0 },
            Every::Quarter => Stride::Months { length: 3, offset: 0 },
            Every::Season => Stride::Months { length: 3, offset: 2 },
            Every::Year => Stride::Months { length: 12, offset: 0 },
        }
    }

    fn number_on(&self, day: Date) -> i64 {
        match self.step() {
            Stride::Days { length, offset } => (days_since_epoch(day) - offset).div_euclid(length),
            Stride::Months { length, offset } => {
                (i64::from(day.year()) * 12 + i64::from(day.month()) - 1 - offset).div_euclid(length)
            }
        }
    }

    fn first_day(&self, number: i64) -> Option<Date> {
        match self.step() {
            Stride::Days { length, offset } => {
                EPOCH.checked_add(Span::new().try_days(number * length + offset).ok()?).ok()
            }
            Stride::Months { length, offset } => {
                let months = number * length + offset;
                Date::new(months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as i8 + 1, 1).ok()
            }
        }
    }

    /// A reset inside a skipped hour comes that much later; inside a repeated hour, the first time.
    fn start(&self, number: i64) -> Option<i64> {
        if self.every == Every::Hour {
            return Some(number * HOUR_S + i64::from(self.reset_at.minute()) * 60 + i64::from(self.reset_at.second()));
        }
        Some(self.zone.to_timestamp(self.first_day(number)?.to_datetime(self.reset_at)).ok()?.as_second())
    }

    fn id(&self, number: i64) -> Option<String> {
        if self.every == Every::Hour {
            return Some(Timestamp::from_second(number * HOUR_S).ok()?.strftime("%FT%H").to_string());
        }
        let day = self.first_day(number)?;
        Some(match self.every {
            Every::Week => day.strftime("%G-W%V").to_string(),
            Every::Month => day.strftime("%Y-%m").to_string(),
            Every::Quarter => format!("{}-Q{}", day.year(), day.month() / 3 + 1),
            Every::Season => format!("{}-S{}", day.year(), day.month() / 3),
            Every::Year => day.year().to_string(),
            _ => day.to_string(),
        })
    }

    /// Reads the numbers in an id leniently; `named` then insists on the exact spelling.
    fn number_named(&self, id: &str) -> Option<i64> {
        let mut numbers = id.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let year = numbers.next()?.parse().ok()?;
        let mut next = || numbers.next()?.parse::<i8>().ok();
        let day = match self.every {
            Every::Week => ISOWeekDate::new(year, next()?, self.week_start).map(|week| week.date()),
            Every::Month => Date::new(year, next()?, 1),
            Every::Quarter | Every::Season => Date::new(year, next()?.checked_mul(3)?, 1),
            Every::Year => Date::new(year, 1, 1),
            _ => Date::new(year, next()?, next()?),
        };
        let number = self.number_on(day.ok()?);
        Some(if self.every == Every::Hour { number * 24 + i64::from(next()?) } else { number })
    }
}

fn days_since_epoch(day: Date) -> i64 {
    day.duration_since(EPOCH).as_hours() / 24
}

fn parse_cycle(settings: &Settings) -> Result<Every> {
    let days = settings.integer("days", 1..=3660)?.ok_or_else(|| settings.refuse("days", "is missing"))?;
    let from = settings.text("from")?.and_then(|text| Date::strptime("%F", text).ok()).filter(|day| *day >= EPOCH);
    let from =
        from.ok_or_else(|| settings.refuse("from", "must be the first day of a cycle, such as \"2026-01-05\""))?;
    Ok(Every::Cycle { days, from })
}

fn parse_zone(settings: &Settings) -> Result<TimeZone> {
    let Some(name) = settings.text("time_zone")? else { return Ok(TimeZone::UTC) };
    // A system's zone folder lists these too, but they mean whatever the host is set to.
    let hosts_own = ["localtime", "posixrules"].iter().any(|alias| name.eq_ignore_ascii_case(alias));
    // Some systems lack the older names, such as PRC.
    TimeZone::get(name)
        .or_else(|_| TimeZoneDatabase::bundled().get(name))
        .ok()
        .filter(|zone| !hosts_own && zone.iana_name().is_some())
        .ok_or_else(|| {
            Error::invalid(format!(
                "unknown {} {}; use an IANA name such as \"Asia/Shanghai\" or \"UTC\"",
                settings.name("time_zone"),
                quote(name)
            ))
        })
}

fn parse_time(settings: &Settings, key: &str) -> Result<Time> {
    let Some(value) = settings.get(key) else { return Ok(Time::midnight()) };
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let time = Time::strptime("%H:%M", &text).or_else(|_| Time::strptime("%T", &text));
    time.map_err(|_| settings.refuse(key, format!("must be a local time such as \"05:00\", not {}", quote(text))))
}

#[cfg(test)]
mod tests;
