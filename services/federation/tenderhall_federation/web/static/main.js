import "./visitor.js";
import "./forms.js";
import "./keyboard_shortcuts.js";
import "./relative_times.js";
import "./transcript_feeds.js";
import "./revision_form.js";
import "./graphs.js";
import "./live_updates.js";
