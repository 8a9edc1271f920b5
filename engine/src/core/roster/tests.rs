use super::*;

fn roster(slots: usize) -> Roster {
    let mut roster = Roster::default();
    roster.grow(slots);
    roster
}

fn join(roster: &mut Roster, id: Option<u64>, period: Option<u16>) -> usize {
    roster.join(NewRecord { id, period, ..NewRecord::PLAIN })
}

/// An agent whose decision is in flight.
fn deciding(roster: &mut Roster, period: Option<u16>) -> (usize, Row) {
    let slot = join(roster, None, period);
    roster.begin_episode(slot);
    roster.place(slot, 0);
    roster.request(slot);
    roster.whole().begin_decision(slot);
    (slot, roster.row(slot))
}

impl NewRecord {
    pub(in crate::core) const PLAIN: Self = Self {
        entity: Entity::PLACEHOLDER,
        id: None,
        period: Some(1),
        has_own_period: false,
        priority: 0,
        policy: 0,
        has_setup: false,
    };
}

#[test]
fn a_record_is_half_a_cache_line() {
    assert_eq!(size_of::<Record>(), 32);
}

#[test]
fn slots_are_reused_and_ids_are_not() {
    let mut roster = roster(3);
    let slots = [None, Some(1), None].map(|id| join(&mut roster, id, None));
    assert_eq!(slots.map(|slot| roster[slot].id()), [0, 1, 2]);
    roster.leave(0);
    roster.leave(2);
    assert_eq!((roster.find(0), roster.find(1), roster.len()), (None, Some(1), 1));
    let slots = [None, None].map(|id| join(&mut roster, id, None));
    assert_eq!(slots.map(|slot| (slot, roster[slot].id())), [(2, 3), (0, 4)]);
}

#[test]
fn a_row_is_stale_once_its_agent_leaves_pauses_or_begins_an_episode() {
    let changes: [fn(&mut Roster, usize); 3] = [
        |roster, slot| {
            roster.leave(slot);
            join(roster, None, None);
        },
        |roster, slot| {
            roster.unplace(slot);
            roster.pause(slot, IdleReason::Paused);
        },
        Roster::begin_episode,
    ];
    for change in changes {
        let mut roster = roster(1);
        let (slot, row) = deciding(&mut roster, Some(3));
        assert!(roster.is_current(&row));
        change(&mut roster, slot);
        assert!(!roster.is_current(&row) && !roster[slot].is_in_flight());
    }
}

#[test]
fn a_lost_decision_is_requested_again_only_with_no_period() {
    for period in [None, Some(4)] {
        let mut roster = roster(4);
        let [landed, failed, paused, overridden] =
            [(); 4].map(|()| deciding(&mut roster, period).0);
        roster.whole().land(landed);
        roster.fail(failed);
        for (slot, reason) in [(paused, IdleReason::Paused), (overridden, IdleReason::Overridden)] {
            roster.unplace(slot);
            roster.pause(slot, reason);
        }
        let requested =
            [landed, failed, paused, overridden].map(|slot| roster[slot].is_requested());
        assert_eq!(requested, [false, period.is_none(), period.is_none(), false]);
    }
}

#[test]
fn an_agent_is_idle_until_every_reason_has_gone() {
    let mut roster = roster(1);
    let slot = join(&mut roster, None, Some(1));
    roster.begin_episode(slot);
    roster.pause(slot, IdleReason::Paused);
    roster.pause(slot, IdleReason::Overridden);
    roster.resume(slot, IdleReason::Paused);
    assert!(roster[slot].is_idle() && roster[slot].is_clock_running());
    roster.resume(slot, IdleReason::Overridden);
    assert!(roster[slot].needs_phase());
}

#[test]
fn only_the_state_of_a_decision_in_flight_is_ignored() {
    let mut roster = roster(1);
    let (slot, _) = deciding(&mut roster, Some(1));
    roster.ignore_incoming_state(slot);
    assert!(!roster.whole().land(slot));
    roster.ignore_incoming_state(slot);
    roster.whole().begin_decision(slot);
    assert!(roster.whole().land(slot));
}

#[test]
fn a_slot_is_pending_once_and_only_while_it_has_something_to_do() {
    let mut roster = roster(2);
    let first = join(&mut roster, Some(9), None);
    roster.leave(first);
    let slots = [Some(7), Some(3)].map(|id| join(&mut roster, id, None));
    roster.sort_pending_by_id();
    assert_eq!(roster.pending(), [1, 0]);
    for slot in slots {
        roster.begin_episode(slot);
    }
    roster.place(0, 0);
    roster.prune_pending();
    assert_eq!(roster.pending(), [1]);
    roster.end_episode(0, Outcome::Interrupted);
    roster.end_episode(0, Outcome::Ended);
    assert_eq!((roster.pending(), roster[0].ending()), (&[1, 0][..], Some(Outcome::Ended)));
}

#[test]
fn a_saved_record_restores_onto_another_slot() {
    let mut old = roster(1);
    let (slot, _) = deciding(&mut old, Some(5));
    old.place(slot, 3);
    old.set_priority(slot, 2);
    let saved = old.save(slot);
    assert!(saved.is_valid() && !SavedRecord { phase: 5, ..saved }.is_valid());

    let mut new = roster(2);
    join(&mut new, Some(8), None);
    let slot = join(&mut new, Some(saved.id), None);
    new.restore(slot, &saved);
    assert_eq!(new.save(slot), saved);
    assert!(new.is_live(slot) && !new[slot].is_in_flight());
}
