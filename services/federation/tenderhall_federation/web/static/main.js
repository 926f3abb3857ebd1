import "./visitor.js";
import "./forms.js";
import "./keys.js";
import "./times.js";
import "./feeds.js";
import "./graphs.js";
import "./live.js";
