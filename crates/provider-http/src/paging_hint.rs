//! Signs that a reply of an unknown API has a next page.

use groupd_http_client::Reply;
use serde_json::Value;

// Names of fields, in lower case and without punctuation.

/// True while more follows.
const MORE: [&str; 7] =
    ["hasmore", "hasnext", "hasnextpage", "incompleteresults", "istruncated", "more", "truncated"];
/// False while more follows.
const LAST: [&str; 5] = ["done", "islast", "islastpage", "last", "lastpage"];
/// What may follow `next` in the name of a field that leads to the next page.
const POSITIONS: [&str; 12] =
    ["cursor", "href", "index", "key", "link", "marker", "offset", "page", "start", "token", "uri", "url"];
const CURSORS: [&str; 6] = ["after", "continuation", "continuationtoken", "continue", "cursor", "skiptoken"];
const TOTALS: [&str; 10] = [
    "count",
    "odatacount",
    "total",
    "totalcount",
    "totalelements",
    "totalgroups",
    "totalitems",
    "totalrecords",
    "totalresults",
    "totalsize",
];
const PAGE_TOTALS: [&str; 4] = ["lastpage", "pagecount", "pages", "totalpages"];
/// Where such fields stand, if not beside the list or an object around it.
const ENVELOPES: [&str; 8] =
    ["links", "meta", "metadata", "page", "pageinfo", "pagination", "paging", "responsemetadata"];

/// A field that speaks of a next page.
pub(crate) struct Hint {
    pub(crate) pointer: String,
    /// Some services name a next page even on their last, or count something else, so only a flag is certain.
    pub(crate) is_certain: bool,
}

/// How much has been read, with the page at hand.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(crate) pages: usize,
    pub(crate) groups: usize,
}

/// The surest hint in `page`, whose groups are at the pointer with these `steps`.
pub(crate) fn find(page: &Value, steps: &[&str], read: Progress) -> Option<Hint> {
    let (mut all, mut pointer) = (Vec::new(), String::new());
    for step in steps {
        all.extend(page.pointer(&pointer).map(|object| fields(object, &pointer)).unwrap_or_default());
        pointer = format!("{pointer}/{step}");
    }
    // Twice, as for `/meta/pagination/total`.
    let mut outer = 0;
    for _ in 0..2 {
        let envelopes = all[outer..].iter().filter(|field| ENVELOPES.contains(&field.name.as_str()));
        let inner: Vec<_> = envelopes.flat_map(|field| fields(field.value, &field.pointer)).collect();
        outer = all.len();
        all.extend(inner);
    }
    let hint = |field: &Field<'_>, is_certain| Hint { pointer: field.pointer.clone(), is_certain };
    let flag =
        |names: &[&str]| all.iter().find(|field| names.contains(&&*field.name) && field.value.is_boolean());
    match (flag(&MORE), flag(&LAST)) {
        (Some(more), _) => (*more.value == true).then(|| hint(more, true)),
        (None, Some(last)) => (*last.value == false).then(|| hint(last, false)),
        (None, None) => all.iter().find(|field| field.tells_of_more(read)).map(|field| hint(field, false)),
    }
}

/// The headers of `reply` that may speak of a next page.
pub(crate) fn headers(reply: &Reply) -> Vec<(&'static str, Value)> {
    let names = ["X-Next-Page", "X-Total", "X-Total-Count", "X-Total-Pages"].into_iter();
    names.filter_map(|name| Some((name, reply.header(name)?.into()))).collect()
}

/// The first of these [`headers`] that tells of more.
pub(crate) fn among(headers: &[(&str, Value)], read: Progress) -> Option<Hint> {
    headers.iter().find_map(|(header, value)| {
        let field = Field {
            name: header[2..].replace('-', "").to_ascii_lowercase(),
            pointer: (*header).to_owned(),
            value,
        };
        field.tells_of_more(read).then_some(Hint { pointer: field.pointer, is_certain: false })
    })
}

impl Field<'_> {
    fn tells_of_more(&self, read: Progress) -> bool {
        let (name, value) = (self.name.as_str(), self.value);
        let names_next = name
            .trim_start_matches("odata")
            .strip_prefix("next")
            .is_some_and(|rest| rest.is_empty() || POSITIONS.iter().any(|position| rest.contains(position)));
        let is_set = !value.is_null() && *value != "" && *value != false && *value != 0;
        let exceeds = |count: usize| {
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).is_some_and(|total| total > count as u64)
        };
        let links_next = value.as_array().is_some_and(|links| links.iter().any(|link| link["rel"] == "next"));
        ((names_next || CURSORS.contains(&name)) && is_set)
            || (TOTALS.contains(&name) && exceeds(read.groups))
            || (PAGE_TOTALS.contains(&name) && exceeds(read.pages))
            || (name == "links" && links_next)
    }
}

struct Field<'a> {
    /// In lower case and without punctuation.
    name: String,
    pointer: String,
    value: &'a Value,
}

fn fields<'a>(object: &'a Value, pointer: &str) -> Vec<Field<'a>> {
    let field = |(key, value): (&String, &'a Value)| {
        let name = key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
        Field { name, pointer: format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), value }
    };
    object.as_object().into_iter().flatten().map(field).collect()
}
