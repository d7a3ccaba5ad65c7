//! The methods that a script calls: one table of them, how each reads its arguments, and how calls run together.

pub mod check;
pub(crate) mod grouping;
pub mod json;
pub mod method;
pub(crate) mod methods;
pub(crate) mod naming;
pub mod request;
pub(crate) mod run;
pub mod table;
pub mod value;
