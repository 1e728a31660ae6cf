"""What would make the artifacts smaller. docs/advice.md describes each rule."""
