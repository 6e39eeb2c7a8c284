"""The choices that decide a game's scores, and the stages that apply them."""
