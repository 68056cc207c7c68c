<?xml version="1.0" encoding="UTF-8"?>
<shelf id="kitchen">
  <jar id="1">salt &amp; pepper</jar>
  <box>
    <tin id="2"><![CDATA[<tea>]]></tin>
  </box>
</shelf>
