//! What calls answer with, in a form that any binding can present.

use std::sync::Arc;

use crate::board::field::{Field, Values};
use crate::board::selector::RankingId;
use crate::error::Result;
use crate::spare_buffers;

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub player: Vec<u8>,
    /// 0 where the call does not rank.
    pub rank: u64,
    /// Which of the rankings that are read as one it is from.
    pub source: u16,
    pub values: Values,
    /// Unix seconds, on a board with a time tiebreak.
    pub reached_at: Option<i64>,
    pub data: Option<serde_json::Value>,
    /// Keys that only some calls add, such as `grant_id`.
    pub extra: Vec<(&'static str, Response)>,
}

impl Entry {
    pub fn profile(&self) -> Option<&serde_json::Value> {
        self.extra
            .iter()
            .find_map(|extra| if let ("profile", Response::Json(profile)) = extra { Some(profile) } else { None })
    }
}

/// The first `len` of some entries, which a cache may share.
#[derive(Clone, Debug)]
pub struct Entries {
    pub fields: Arc<[Field]>,
    all: Arc<Vec<Entry>>,
    len: usize,
}

impl Entries {
    pub fn new(fields: Arc<[Field]>, entries: Vec<Entry>) -> Entries {
        Entries { fields, len: entries.len(), all: entries.into() }
    }

    pub fn first(&self, len: usize) -> Entries {
        Entries { fields: self.fields.clone(), all: self.all.clone(), len: len.min(self.len) }
    }

    pub fn as_slice(&self) -> &[Entry] {
        &self.all[..self.len]
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        if let Some(entries) = Arc::get_mut(&mut self.all) {
            entries.iter_mut().for_each(|entry| spare_buffers::give_back(std::mem::take(&mut entry.player)));
        }
    }
}

#[derive(Clone, Debug)]
pub enum Response {
    /// Success, with no result beside it.
    Done,
    Nil,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Word(&'static str),
    Text(Vec<u8>),
    Json(serde_json::Value),
    List(Vec<Response>),
    Record(Vec<(&'static str, Response)>),
    Fields(Arc<[Field]>, Values),
    /// One value for each field, by the field's name.
    ByField(Arc<[Field]>, Vec<Response>),
    /// A word for some rows of a call, by the row's number.
    ByRow(Vec<(usize, &'static str)>),
    /// A result, and a further one beside it.
    Two(Box<[Response; 2]>),
    Entry(Arc<[Field]>, Box<Entry>),
    Entries(Entries),
    Outcomes(Vec<Result<Response>>),
}

impl Response {
    pub fn count(count: impl TryInto<i64>) -> Response {
        Response::Integer(count.try_into().unwrap_or(i64::MAX))
    }

    /// The answer to many writes: how many there were, and beside it the rows that were ignored, if any were.
    pub fn rows_written(count: impl TryInto<i64>, ignored: Vec<(usize, &'static str)>) -> Response {
        let count = Response::count(count);
        if ignored.is_empty() { count } else { Response::Two([count, Response::ByRow(ignored)].into()) }
    }

    /// The answer to a merge or an import: how many were read, and beside it how many were left out for each reason.
    pub fn with_left_out(count: u64, left_out: impl IntoIterator<Item = (&'static str, u64)>) -> Response {
        let reasons = left_out.into_iter().filter(|(_, count)| *count > 0);
        let (count, reasons) = (Response::count(count), reasons.map(|(why, count)| (why, Response::count(count))));
        let reasons: Vec<_> = reasons.collect();
        if reasons.is_empty() { count } else { Response::Two([count, Response::Record(reasons)].into()) }
    }

    pub fn text(text: impl Into<Vec<u8>>) -> Response {
        Response::Text(text.into())
    }

    /// The keys that say which ranking a record is about.
    pub fn place(RankingId { period, scope }: &RankingId) -> [(&'static str, Response); 2] {
        [
            ("period", Response::text(period.as_str())),
            ("scope", (!scope.is_empty()).then(|| Response::text(&scope[..])).into()),
        ]
    }

    pub fn texts(texts: impl IntoIterator<Item: Into<Vec<u8>>>) -> Response {
        Response::List(texts.into_iter().map(Response::text).collect())
    }
}

impl From<Option<Response>> for Response {
    fn from(response: Option<Response>) -> Response {
        response.unwrap_or(Response::Nil)
    }
}
