//! Where avian's colliders are now, which their own components and its trees may not yet say.

/// Defines `Colliders`, in a module that converts avian's types with `lift`, `to_quat` and `to_parry`.
macro_rules! avian_colliders {
    ($avian:ident, $is_planar:literal) => {
        #[derive(bevy_ecs::query::QueryData)]
        struct Placed {
            position: Ref<'static, Position>,
            rotation: Ref<'static, Rotation>,
            is_body: Has<RigidBody>,
            has_parent: Has<ChildOf>,
        }

        #[derive(bevy_ecs::query::QueryData)]
        struct Indexed {
            entity: Entity,
            collider: Ref<'static, Collider>,
            key: &'static ColliderTreeProxyKey,
            attachment: Option<&'static ColliderOf>,
            transform: Option<Ref<'static, Transform>>,
            placed: Placed,
        }

        #[derive(SystemParam)]
        struct Colliders<'w, 's> {
            hierarchy: Hierarchy<'w, 's>,
            placed: Query<'w, 's, Placed>,
            indexed: Query<'w, 's, Indexed>,
            last_step: Option<Res<'w, LastPhysicsTick>>,
            config: Option<Res<'w, $avian::physics_transform::PhysicsTransformConfig>>,
            ticks: SystemChangeTick,
        }

        impl Colliders<'_, '_> {
            fn is_since_last_step(&self, tick: Tick) -> bool {
                let is_newer =
                    |last: &Res<LastPhysicsTick>| tick.is_newer_than(last.0, self.ticks.this_run());
                self.last_step.as_ref().is_none_or(is_newer)
            }

            fn has_moved_since_last_step(&self, placed: &PlacedItem) -> bool {
                self.is_since_last_step(placed.position.last_changed())
                    || self.is_since_last_step(placed.rotation.last_changed())
            }

            fn pose_by_transform(&self, entity: Entity) -> Option<Pose> {
                let pose = Pose::from(self.hierarchy.world_transform(entity)?);
                Some(if $is_planar { pose.flattened() } else { pose })
            }

            /// What avian has. Its next step may take a new entity's from its `Transform`.
            fn own_pose(&self, entity: Entity, placed: &PlacedItem) -> Option<Pose> {
                let is_set = *placed.position != Position::PLACEHOLDER
                    && *placed.rotation != Rotation::PLACEHOLDER;
                let follows_transform =
                    self.config.as_ref().is_none_or(|config| config.transform_to_position);
                if (follows_transform || !is_set)
                    && self.is_since_last_step(placed.position.added())
                    && let Some(pose) = self.pose_by_transform(entity)
                {
                    return Some(pose);
                }
                is_set.then(|| Pose {
                    position: lift(placed.position.0),
                    rotation: to_quat(&placed.rotation),
                })
            }

            /// The pose of something below a rigid body. A body's `Transform` may be interpolated for
            /// drawing, so it only says where the part is on the body.
            fn pose_on_body(&self, entity: Entity) -> Option<Pose> {
                let as_body =
                    |above| Some((above, self.placed.get(above).ok().filter(|it| it.is_body)?));
                let (body, placed) = self.hierarchy.ancestors(entity).find_map(as_body)?;
                let on_body =
                    self.pose_by_transform(body)?.relative(&self.pose_by_transform(entity)?);
                let base = Transform::from(self.own_pose(body, &placed)?);
                Some($crate::pose::nest(&base, &on_body.into()).into())
            }

            /// It is `None` for an entity that physics does not place.
            fn pose(&self, entity: Entity) -> Option<Pose> {
                match self.placed.get(entity) {
                    Ok(placed) if placed.is_body || !placed.has_parent => {
                        self.own_pose(entity, &placed)
                    }
                    Ok(placed) => {
                        self.pose_on_body(entity).or_else(|| self.own_pose(entity, &placed))
                    }
                    Err(_) => self.pose_on_body(entity),
                }
            }

            /// Whether a collider may have left the bounds that the last step gave it.
            fn may_have_strayed(&self, collider: &IndexedItem) -> bool {
                let body =
                    collider.attachment.map(|it| it.body).filter(|&body| body != collider.entity);
                let is_carried = body.is_some_and(|body| {
                    !collider.key.is_static()
                        || collider
                            .transform
                            .as_ref()
                            .is_some_and(|it| self.is_since_last_step(it.last_changed()))
                        || self
                            .placed
                            .get(body)
                            .is_ok_and(|body| self.has_moved_since_last_step(&body))
                });
                is_carried
                    || self.has_moved_since_last_step(&collider.placed)
                    || self.is_since_last_step(collider.collider.last_changed())
            }

            /// The colliders that are outside their bounds in the trees, each with its true bounds.
            fn strays(&self, trees: &ColliderTrees) -> impl Iterator<Item = (Entity, Bounds)> {
                self.indexed.iter().filter(|it| self.may_have_strayed(it)).filter_map(|collider| {
                    // A disabled collider is in no tree, and stays unseen.
                    if *collider.key == ColliderTreeProxyKey::PLACEHOLDER {
                        return None;
                    }
                    let tree = trees.tree_for_type(collider.key.tree_type());
                    let known = tree.get_proxy_aabb(collider.key.id())?;
                    let pose = to_parry(&self.pose(collider.entity)?);
                    let aabb = collider.collider.shape_scaled().compute_aabb(&pose);
                    let bounds = Bounds { min: lift(aabb.mins), max: lift(aabb.maxs) };
                    let [min, max] =
                        [known.min, known.max].map(|corner| Vec3::from(corner.to_array()));
                    let is_covered = lower(bounds.min).cmpge(lower(min)).all()
                        && lower(bounds.max).cmple(lower(max)).all();
                    (!is_covered).then_some((collider.entity, bounds))
                })
            }
        }
    };
}
pub(super) use avian_colliders;
