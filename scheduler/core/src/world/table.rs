//! A map that remembers what it held before the current step.

use std::collections::BTreeMap;
use std::ops::{Deref, Index};

/// Reads go straight to the map. Writes are recorded, to be stored or undone.
#[derive(Clone, Debug)]
pub struct Table<K, V> {
    rows: BTreeMap<K, V>,
    before: BTreeMap<K, Option<V>>,
}

impl<K: Ord + Clone, V: Clone + PartialEq> Table<K, V> {
    /// Panics on a missing row: callers hold keys that the world gave them.
    pub(crate) fn edit(&mut self, key: K) -> &mut V {
        self.remember(&key);
        self.rows.get_mut(&key).expect("a row that the world refers to")
    }

    pub(crate) fn insert(&mut self, key: K, row: V) {
        self.remember(&key);
        self.rows.insert(key, row);
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        self.remember(&key);
        self.rows.remove(&key)
    }

    /// Brings a stored row into memory for this step, unless it is there already.
    pub(crate) fn load(&mut self, key: K, row: V) {
        self.rows.entry(key.clone()).or_insert(row);
        self.remember(&key);
    }

    /// Each row that differs from the store's: its key, what it was, and what it is.
    pub fn changes(&self) -> impl Iterator<Item = (&K, Option<&V>, Option<&V>)> {
        let rows = self.before.iter().map(|(key, was)| (key, was.as_ref(), self.rows.get(key)));
        rows.filter(|(_, was, is)| was != is)
    }

    /// The rows that this step loaded or wrote, whether or not that changed them.
    pub(crate) fn touched(&self) -> impl Iterator<Item = &K> {
        self.before.keys()
    }

    pub(crate) fn was_added(&self, key: &K) -> bool {
        matches!(self.before.get(key), Some(None)) && self.rows.contains_key(key)
    }

    pub(crate) fn was_removed(&self, key: &K) -> bool {
        self.before.contains_key(key) && !self.rows.contains_key(key)
    }

    /// Makes the step's rows the stored ones, and drops from memory those that are `finished`.
    pub(crate) fn commit(&mut self, finished: impl Fn(&V) -> bool) {
        for key in std::mem::take(&mut self.before).into_keys() {
            if self.rows.get(&key).is_some_and(&finished) {
                self.rows.remove(&key);
            }
        }
    }

    pub(crate) fn evict(&mut self, key: &K) {
        self.rows.remove(key);
    }

    /// Puts back what was there. The rows stay touched.
    pub(crate) fn roll_back(&mut self) {
        for (key, was) in &self.before {
            match was {
                Some(row) => self.rows.insert(key.clone(), row.clone()),
                None => self.rows.remove(key),
            };
        }
    }

    fn remember(&mut self, key: &K) {
        self.before.entry(key.clone()).or_insert_with(|| self.rows.get(key).cloned());
    }
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), before: BTreeMap::new() }
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Table<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(rows: I) -> Self {
        Self { rows: rows.into_iter().collect(), before: BTreeMap::new() }
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<K: Ord, V> Index<K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        &self.rows[&key]
    }
}
