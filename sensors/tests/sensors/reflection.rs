//! Components and settings as an inspector or a scene file meets them.

use bevy_ecs::prelude::*;
use bevy_reflect::serde::{ReflectDeserializer, ReflectSerializer};
use bevy_reflect::{GetPath, TypeRegistry};
use bevy_transform::prelude::*;
use serde::de::DeserializeSeed;
use throng_sensors::*;

#[test]
fn components_go_through_text_and_bring_what_they_require() {
    let (mut registry, mut world) = (TypeRegistry::new(), World::new());
    registry.register::<(Detectable, Tag, Layers, Arena, TieBreak, Stationary, Readings)>();
    registry.register::<(Velocity, Goal, JointState, Board, Pixels)>();
    let shape = Detectable::circle(2.5).unwrap();
    let original =
        world.spawn((shape, Tag::new("food"), Layers(4), Arena(2), TieBreak(1), Stationary)).id();
    world.entity_mut(original).insert((
        (Readings::default(), Velocity::default(), Goal::default()),
        (
            JointState::Hinge { angle: 1.0, force: 2.0 },
            Board::new(2, 3).unwrap(),
            Pixels::new(1, 2).unwrap(),
        ),
    ));
    let read = |text: &str| {
        ReflectDeserializer::new(&registry)
            .deserialize(&mut ron::Deserializer::from_str(text).unwrap())
    };
    let (copy, mut texts) = (world.spawn_empty().id(), Vec::new());
    for (_, component) in registry.iter_with_data::<ReflectComponent>() {
        let value = component.reflect(world.entity(original)).unwrap();
        let text = ron::to_string(&ReflectSerializer::new(value, &registry)).unwrap();
        component.insert(&mut world.entity_mut(copy), &*read(&text).unwrap(), &registry);
        texts.push(text);
    }
    assert_eq!(texts.len(), 12);
    let copied = world.entity(copy).components::<(&Detectable, &Tag, &Board, &Transform)>();
    assert_eq!(
        copied,
        (&shape, &Tag::new("food"), &Board::new(2, 3).unwrap(), &Transform::IDENTITY)
    );
    let circle = texts.iter().find(|text| text.contains("Circle")).unwrap();
    assert!(read(&circle.replace("2.5", "-2.5")).unwrap_err().to_string().contains("radius"));
}

#[test]
fn a_setting_that_is_changed_by_reflection_is_still_checked() {
    let mut settings = RaySettings::default();
    *settings.path_mut::<f32>("length").unwrap() = -1.0;
    assert!(RaySensor2d::new(settings).err().unwrap().to_string().contains("length"));
}

#[test]
fn a_goal_follows_its_target_into_a_scene() {
    let mut world = World::new();
    let [saved, loaded] = [(); 2].map(|()| world.spawn_empty().id());
    let mut goal = Goal { target: Some(Target::Entity(saved)), task: None };
    Component::map_entities(&mut goal, &mut (saved, loaded));
    assert_eq!(goal.target, Some(Target::Entity(loaded)));
}
