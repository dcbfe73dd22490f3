//! A whole SCIM list, from a server that pages by index (RFC 7644) or by cursor (RFC 9865).

use std::collections::HashSet;

use groupd_core::provider::ProviderError;
use serde_json::Value;
use url::Url;

use crate::{
    api::{Call, Cursors},
    error::{Result, malformed},
    urls::with_query,
};

const PAGE_SIZE: usize = 100;

/// An attribute, whose name SCIM lets servers write in any case.
pub(super) fn field<'a>(resource: &'a Value, name: &str) -> &'a Value {
    let mut fields = resource.as_object().into_iter().flatten();
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

pub(super) fn text<'a>(resource: &'a Value, name: &str) -> Result<&'a str> {
    field(resource, name).as_str().ok_or_else(|| malformed(&format!("a resource's `{name}`")))
}

pub(super) struct Page {
    pub(super) resources: Vec<Value>,
    /// How many there are on all pages, if the server says.
    pub(super) total: Option<usize>,
    next: Value,
}

impl Page {
    /// An empty page may leave its list out, but then it has to count.
    pub(super) fn read(page: &Value) -> Result<Self> {
        let total = field(page, "totalResults").as_u64().map(|total| total as usize);
        let resources = field(page, "Resources").as_array();
        if total.is_none() && resources.is_none() && *field(page, "itemsPerPage") != 0 {
            return Err(malformed("SCIM's `totalResults` or `Resources`"));
        }
        let next = field(page, "nextCursor").clone();
        Ok(Self { resources: resources.cloned().unwrap_or_default(), total, next })
    }

    /// The page at `url`, unless the server does not offer that way of paging.
    async fn unless_refused(call: Call<'_>, url: &Url) -> Result<Option<Self>> {
        match call.send(url).await? {
            reply if matches!(reply.status(), 400 | 501) => Ok(None),
            reply => Self::read(&call.judge(reply)?.json()?).map(Some),
        }
    }

    pub(super) fn has_cursor(&self) -> bool {
        !self.next.is_null() && self.next != ""
    }

    pub(super) fn is_empty_list(&self) -> bool {
        self.resources.is_empty() && self.total.unwrap_or(0) == 0 && !self.has_cursor()
    }
}

/// A query of `/Users` or `/Groups`.
pub(super) struct Search<'a> {
    pub(super) url: Url,
    pub(super) query: &'a [(&'a str, &'a str)],
    /// A list is cut short once it is longer than this, for the caller to refuse.
    pub(super) limit: usize,
}

/// The resources so far. One that comes twice shows that the pages have shifted, or do not advance.
#[derive(Default)]
struct Gathered {
    resources: Vec<Value>,
    ids: HashSet<String>,
}

impl Gathered {
    fn add(&mut self, resources: Vec<Value>) -> Result<bool> {
        let mut are_new = true;
        for resource in resources {
            are_new &= self.ids.insert(text(&resource, "id")?.to_owned());
            self.resources.push(resource);
        }
        Ok(are_new)
    }
}

fn inconsistent(total: Option<usize>) -> ProviderError {
    let what = total.map_or_else(
        || "the server repeats a page, so the list may go on unseen".into(),
        |total| format!("the pages do not add up to the {total} announced"),
    );
    ProviderError::unusable(format!("{what}; try again, or check the server's paging"))
}

impl Search<'_> {
    fn url_at(&self, position: (&str, &str)) -> Url {
        self.url_for(position, PAGE_SIZE)
    }

    fn url_for(&self, position: (&str, &str), count: usize) -> Url {
        with_query(self.url.clone(), &[self.query, &[position, ("count", &count.to_string())]].concat())
    }

    pub(super) fn first_url(&self) -> Url {
        self.url_at(("startIndex", "1"))
    }

    /// The list that starts with `first`.
    pub(super) async fn read_on(&self, call: Call<'_>, first: Page) -> Result<Vec<Value>> {
        let count = first.resources.len();
        match first.total {
            _ if first.has_cursor() => return self.by_cursor(call, first).await,
            None if count == 0 => return Ok(Vec::new()),
            Some(total) if total != count || count != PAGE_SIZE => return self.by_index(call, first).await,
            _ => {}
        }
        // AWS stops at a full page and counts only that page, unless it is sent a cursor.
        if let Some(again) = Page::unless_refused(call, &self.url_at(("cursor", ""))).await?
            && (again.has_cursor() || self.ends_without_cursor(call, &again).await?)
        {
            return self.by_cursor(call, again).await;
        }
        // The server knows no cursors, so only an empty page shows where the list ends.
        self.by_index(call, Page { total: None, ..first }).await
    }

    /// Whether `page`, which has no cursor, is the whole list. A server that ignores `cursor` sends none either.
    async fn ends_without_cursor(&self, call: Call<'_>, page: &Page) -> Result<bool> {
        if page.resources.len() > 1 {
            let shorter = Page::unless_refused(call, &self.url_for(("cursor", ""), 1)).await?;
            return Ok(shorter.is_some_and(|shorter| shorter.has_cursor()));
        }
        // No shorter page can draw a cursor. It is enough that the index leads to nothing new.
        let second = Page::unless_refused(call, &self.url_at(("startIndex", "2"))).await?;
        let is_all = |second: Page| second.resources.is_empty() || second.resources == page.resources;
        Ok(!page.resources.is_empty() && second.is_none_or(is_all))
    }

    async fn by_index(&self, call: Call<'_>, mut page: Page) -> Result<Vec<Value>> {
        let (mut all, total) = (Gathered::default(), page.total);
        loop {
            let is_end = page.resources.is_empty();
            if !all.add(page.resources)? || (total.is_some() && page.total != total) {
                return Err(inconsistent(total));
            }
            let count = all.resources.len();
            match total {
                _ if count > self.limit => return Ok(all.resources),
                None if is_end => return Ok(all.resources),
                Some(total) if count == total => return Ok(all.resources),
                Some(total) if is_end || count > total => return Err(inconsistent(Some(total))),
                _ => {
                    page =
                        Page::read(&call.json(&self.url_at(("startIndex", &(count + 1).to_string()))).await?)?
                }
            }
        }
    }

    pub(super) async fn by_cursor(&self, call: Call<'_>, mut page: Page) -> Result<Vec<Value>> {
        let (mut all, mut cursors) = (Gathered::default(), Cursors::default());
        loop {
            if !all.add(page.resources)? {
                return Err(inconsistent(None));
            }
            let count = all.resources.len();
            match cursors.next(&page.next)? {
                _ if count > self.limit => return Ok(all.resources),
                Some(cursor) => page = Page::read(&call.json(&self.url_at(("cursor", cursor))).await?)?,
                None if page.total.is_some_and(|total| total > count) => {
                    return Err(inconsistent(page.total));
                }
                None => return Ok(all.resources),
            }
        }
    }
}
