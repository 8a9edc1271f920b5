//! A call allocates nothing, for each policy of the sweep in each precision.

use throng::policies::{ModelSource, Precision};
use throng_benches::allocator::Counting;
use throng_benches::bare::BarePolicy;
use throng_benches::sweep;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

#[test]
fn sweep_allocates_nothing() {
    const ROWS: usize = 7;
    for (name, bytes) in sweep::policies() {
        for &precision in Precision::ALL {
            let source = ModelSource::from_bytes(name, bytes.clone()).unwrap();
            let model = source.precision(precision).observe_all_inputs().compile().unwrap();
            let mut policy = BarePolicy::new(model.clone(), model.spec(), ROWS).unwrap();
            let allocations = ALLOCATOR.allocations_in(|| policy.run(|_| {}));
            assert_eq!(allocations, 0, "{name} in {}", precision.name());
        }
    }
}
