//! Copies of the world for sensors to work from, and the store that reuses and counts them.

use crate::memory::MemoryAccount;
use crate::pool::Pool;
use std::any::{Any, TypeId};
use std::sync::Arc;

/// A copy of some part of the world, from which a sensor computes its field after Observe.
///
/// [`FieldRows::capture_view`](crate::FieldRows::capture_view) fills one, and
/// [`FieldRows::defer`](crate::FieldRows::defer) hands it to the batch. A view may need preparing
/// before it can be read, as an index needs sorting. That work is cut into steps, so that it too can
/// leave the frame. Use `()` for a sensor that needs no view.
pub trait View: Any + Send + Sync {
    /// The bytes that it holds, which count towards [`Engine::memory`](crate::Engine::memory).
    fn bytes(&self) -> usize;

    /// About how many steps of preparation are left. It must be 0 exactly when the view is ready.
    fn steps_left(&self) -> usize {
        0
    }

    /// Runs the next step, if there is one. Several threads may call it at once.
    ///
    /// A step should take some tens of microseconds. If `pool` has workers, nothing will pause
    /// between steps, so a step may be larger and may share its work through [`Pool::for_each`].
    fn run_step(&self, _pool: &Pool) {}
}

impl View for () {
    fn bytes(&self) -> usize {
        0
    }
}

struct Entry {
    view: Arc<dyn View>,
    /// Its bytes when it was last filled.
    bytes: usize,
    /// How many of those are in the engine's memory.
    counted_bytes: usize,
}

impl Entry {
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.view) > 1
    }

    fn view_type(&self) -> TypeId {
        <dyn Any>::type_id(&*self.view)
    }

    fn holds<V: View>(&self) -> bool {
        self.view_type() == TypeId::of::<V>()
    }
}

/// A view that has been taken out of the store to be filled. Nobody else has a handle to it.
pub(crate) struct SpareView<V> {
    view: Arc<V>,
    counted_bytes: usize,
}

impl<V> SpareView<V> {
    pub(crate) fn get_mut(&mut self) -> &mut V {
        Arc::get_mut(&mut self.view).expect("a spare view has no other handle")
    }
}

/// The views of one engine, least recently filled first.
///
/// A view is counted once a batch is to keep it. Until then it is a sensor's own working memory.
#[derive(Default)]
pub(crate) struct ViewStore {
    entries: Vec<Entry>,
}

impl ViewStore {
    /// A view that nobody is using. While there are fewer than `wanted` of its type, and the others
    /// have fitted under the memory limit, it is a new one. So all are made on the first few ticks.
    pub(crate) fn take<V: View + Default>(&mut self, wanted: usize) -> SpareView<V> {
        let of_type = || self.entries.iter().filter(|entry| entry.holds::<V>());
        let is_one_missing =
            of_type().count() < wanted && of_type().all(|entry| entry.counted_bytes > 0);
        let reused = if is_one_missing { None } else { self.take_unused() };
        reused.unwrap_or_else(|| SpareView { view: Arc::default(), counted_bytes: 0 })
    }

    /// Prefers one that is counted, since the others may not fit under the limit.
    fn take_unused<V: View>(&mut self) -> Option<SpareView<V>> {
        let is_spare = |entry: &Entry| {
            entry.holds::<V>() && !entry.is_in_use() && Arc::weak_count(&entry.view) == 0
        };
        let counted = self.entries.iter().position(|it| is_spare(it) && it.counted_bytes > 0);
        let position = counted.or_else(|| self.entries.iter().position(is_spare))?;
        let Entry { view, counted_bytes, .. } = self.entries.remove(position);
        let view: Arc<dyn Any + Send + Sync> = view;
        Some(SpareView { view: view.downcast().ok()?, counted_bytes })
    }

    /// Takes back a view that has been filled.
    pub(crate) fn keep<V: View>(&mut self, filled: SpareView<V>) -> Arc<V> {
        let SpareView { view, counted_bytes } = filled;
        self.entries.push(Entry { view: view.clone(), bytes: view.bytes(), counted_bytes });
        view
    }

    /// Adds the views that are in use to the engine's memory. Returns whether they fit.
    pub(crate) fn count(&mut self, memory: &mut MemoryAccount) -> bool {
        for position in 0..self.entries.len() {
            let entry = &mut self.entries[position];
            if !entry.is_in_use() {
                continue;
            }
            if !memory.request_sensing(entry.counted_bytes, entry.bytes) {
                if entry.counted_bytes > 0 {
                    self.give_up_type_of(position, memory);
                }
                return false;
            }
            entry.counted_bytes = entry.bytes;
        }
        true
    }

    /// For a view that has outgrown the limit. The spare ones of its type would each do so in turn,
    /// so they are freed, and it becomes the sensor's working memory.
    fn give_up_type_of(&mut self, position: usize, memory: &mut MemoryAccount) {
        let outgrown = &mut self.entries[position];
        let view_type = outgrown.view_type();
        let mut freed = std::mem::take(&mut outgrown.counted_bytes);
        let is_spare = |entry: &mut Entry| entry.view_type() == view_type && !entry.is_in_use();
        freed += self.entries.extract_if(.., is_spare).map(|it| it.counted_bytes).sum::<usize>();
        memory.request_sensing(freed, 0);
    }

    pub(crate) fn counted_bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.counted_bytes).sum()
    }

    /// Frees the views that nobody is using, and stops counting the rest.
    pub(crate) fn release(&mut self) {
        // A view that is dropped may have been the last user of another.
        while let Some(position) = self.entries.iter().position(|entry| !entry.is_in_use()) {
            self.entries.remove(position);
        }
        self.entries.iter_mut().for_each(|entry| entry.counted_bytes = 0);
    }
}
