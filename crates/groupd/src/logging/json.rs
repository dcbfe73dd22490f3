//! An event as one JSON object. tracing-subscriber's own format gives the same, but checks each fragment for UTF-8
//! as it goes, which takes a twentieth of a pod's admission.

use std::{fmt, time::SystemTime};

use serde::{Serializer, ser::SerializeMap};
use tracing::{Event, Subscriber};
use tracing_serde::SerdeMapVisitor;
use tracing_subscriber::{
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

pub(super) struct JsonLine;

fn to_json(event: &Event<'_>) -> serde_json::Result<Vec<u8>> {
    let mut json = serde_json::Serializer::new(Vec::with_capacity(1024));
    let mut map = json.serialize_map(None)?;
    map.serialize_entry(
        "timestamp",
        &format_args!("{}", humantime::format_rfc3339_micros(SystemTime::now())),
    )?;
    map.serialize_entry("level", event.metadata().level().as_str())?;
    let mut fields = SerdeMapVisitor::new(map);
    event.record(&mut fields);
    let mut map = fields.take_serializer()?;
    map.serialize_entry("target", event.metadata().target())?;
    map.end()?;
    Ok(json.into_inner())
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N>
    for JsonLine
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let json = to_json(event).map_err(|_| fmt::Error)?;
        writeln!(out, "{}", str::from_utf8(&json).map_err(|_| fmt::Error)?)
    }
}
